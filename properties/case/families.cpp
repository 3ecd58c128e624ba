// Lists the operator families, as breeding.cpp does.
#include "properties/case/case.h"
#include "properties/errors.h"
#include "properties/recurrent/family.h"
#include "properties/topk/family.h"

namespace samebits::harness {

const std::vector<Family>& families() {
  static const std::vector<Family> all = {
      topk::family(),
      recurrent::family(),
  };
  return all;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const Family& family : families()) {
    names.insert(names.end(), family.operators.begin(), family.operators.end());
  }
  return names;
}

const Family& family_of(const std::string& op) {
  for (const Family& family : families()) {
    if (contains(family.operators, op)) return family;
  }
  throw InputError("there is no operator {:?}", op);
}

}  // namespace samebits::harness

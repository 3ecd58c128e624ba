#include "properties/case/breeding.h"

#include <array>

#include "properties/recurrent/family.h"
#include "properties/topk/family.h"

namespace samebits::harness {

const Breeding& breeding_of(const std::string& op) {
  static const std::array all = {topk::breeding(), recurrent::breeding()};
  return *std::ranges::find_if(
      all, [&](const Breeding& one) { return contains(one.family().operators, op); });
}

}  // namespace samebits::harness

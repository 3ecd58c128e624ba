#include "fuzz/guide.h"

#include <stdexcept>

namespace samebits::fuzz {

void describe(Fields& fields, Lesson& lesson) {
  fields.optional("case", lesson.case_json);
  fields.optional("features", lesson.features, {0, kFeatureSpace - 1});
  fields.optional("wants_child", lesson.wants_child);
  fields.optional("may_publish", lesson.may_publish);
}

Guide::Guide(const Contract& contract, uint32_t seed, const std::filesystem::path& scratch,
             const std::filesystem::path& corpus)
    : process_({this_program(), "guide", std::to_string(seed), scratch, corpus}, 1) {
  process_.channel().send(to_json(contract));
}

CasePtr Guide::teach(const Lesson& lesson) {
  const std::string line = to_json(lesson);
  std::unique_lock lock(mutex_);
  process_.channel().send(line);
  if (!lesson.wants_child) return nullptr;
  const auto child = process_.channel().receive();
  if (!child) throw std::runtime_error("libFuzzer's process has ended\n" + process_.output());
  lock.unlock();
  return child->empty() ? nullptr : parse_case(*child, "a mutant", {});
}

}  // namespace samebits::fuzz

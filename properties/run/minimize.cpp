#include "properties/run/minimize.h"

#include <rapidcheck.h>

#include <chrono>
#include <optional>

namespace samebits::harness {
namespace {

/// A race does not show on every run.
constexpr int kConfirmationTries = 3;

std::optional<Failure> fails_alike(Worker& worker, const Case& subject, const Failure& original) {
  const Verdict verdict = worker.check(subject, {original.met_in});
  const Failure* failure = verdict.failure();
  if (failure == nullptr || !same_signature(*failure, original)) return std::nullopt;
  return *failure;
}

std::optional<Failure> confirm(Worker& worker, const Case& subject, const Failure& original) {
  worker.retire_process();
  for (int tries = 0; tries < kConfirmationTries; ++tries) {
    if (auto failure = fails_alike(worker, subject, original)) return failure;
  }
  return std::nullopt;
}

}  // namespace

Finding minimize(Worker& worker, const Finding& finding, double seconds,
                 const std::filesystem::path& out) {
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  const auto tree = rc::shrinkable::shrinkRecur(finding.subject, [](const CasePtr& subject) {
    return rc::seq::fromContainer(subject->simpler());
  });
  bool finished = true;
  CasePtr smallest = rc::shrinkable::findLocalMin(tree, [&](const CasePtr& candidate) {
                       finished = finished && Clock::now() < deadline;
                       return finished && fails_alike(worker, *candidate, finding.failure);
                     }).first;

  auto failure = confirm(worker, *smallest, finding.failure);
  if (!failure && smallest != finding.subject) {
    smallest = finding.subject;
    finished = false;
    failure = confirm(worker, *smallest, finding.failure);
  }
  Finding result = save_finding(*smallest, failure.value_or(finding.failure), out);
  result.origin = finding.origin;
  result.occurrences = finding.occurrences;
  result.minimised = finished && failure.has_value();
  result.reproduced = failure.has_value();
  return result;
}

}  // namespace samebits::harness

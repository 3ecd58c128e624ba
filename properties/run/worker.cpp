#include "properties/run/worker.h"

#include <utility>

namespace samebits::harness {

Worker::Worker(WorkerOptions options)
    : options_(std::move(options)),
      process_(std::make_unique<WorkerProcess>(options_)),
      contract_(process_->contract()),
      visible_gpus_(process_->visible_gpus()) {}

Verdict Worker::check(const Case& subject, const std::vector<Property>& properties) {
  // Such a case says all that its process has run.
  const bool needs_fresh = !subject.header().earlier.empty();
  if (!process_ || needs_fresh) {
    retire_process();
    process_ = std::make_unique<WorkerProcess>(options_);
  }
  Verdict verdict = process_->check(subject, properties);
  if (verdict.failure() != nullptr) history_ = process_->history();
  if (verdict.spoils_the_process() || needs_fresh) retire_process();
  return verdict;
}

}  // namespace samebits::harness

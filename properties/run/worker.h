#pragma once

#include <memory>
#include <vector>

#include "properties/run/worker_process.h"

namespace samebits::harness {

/// Checks one case at a time. After a crash or a hang, the next case gets a new process.
class Worker {
 public:
  /// Throws what loading the target throws.
  explicit Worker(WorkerOptions options);

  [[nodiscard]] const WorkerOptions& options() const { return options_; }
  [[nodiscard]] const Contract& contract() const { return contract_; }
  [[nodiscard]] int visible_gpus() const { return visible_gpus_; }

  Verdict check(const Case& subject, const std::vector<Property>& properties);
  /// As `WorkerProcess::history` stood at the last failure.
  [[nodiscard]] const std::vector<CasePtr>& history() const { return history_; }
  /// The next case starts in a process that has run nothing else.
  void retire_process() { process_.reset(); }

 private:
  WorkerOptions options_;
  std::unique_ptr<WorkerProcess> process_;
  Contract contract_;
  int visible_gpus_;
  std::vector<CasePtr> history_;
};

}  // namespace samebits::harness

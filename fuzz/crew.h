// The lanes that share a worker process: all those of one GPU if the target allows, or else one.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/journal.h"
#include "properties/run/worker.h"

namespace samebits::fuzz {

struct Outcome {
  CasePtr subject;
  Verdict verdict;
  std::vector<CasePtr> history = {};  ///< Only after a failure.
};

class Crew {
 public:
  Crew(WorkerOptions options, std::vector<Property> properties, Journal& journal);

  [[nodiscard]] int lanes() const { return options_.lanes; }
  /// For a worker on the same device.
  [[nodiscard]] WorkerOptions alone() const;
  [[nodiscard]] size_t resident_bytes() const;
  /// Why the crew has given up, if it has.
  [[nodiscard]] std::optional<std::string> sickness() const;

  /// Usually the case's own outcome, and none if it was cut off. A fault that ends the process ends
  /// every lane's case, so the lane that notices it first reruns them one by one, and returns all
  /// their outcomes.
  std::vector<Outcome> check(int lane, const CasePtr& subject);
  void retire_process();

 private:
  std::shared_ptr<WorkerProcess> enter(int lane, const CasePtr& subject);
  std::optional<std::vector<CasePtr>> leave(int lane, WorkerProcess& process, bool has_ended_it);
  std::vector<Outcome> one_by_one(Outcome first, const std::vector<CasePtr>& beside);
  void add_strike(const std::string& what);

  WorkerOptions options_;
  std::vector<Property> properties_;
  Journal& journal_;

  std::mutex starting_;
  mutable std::mutex mutex_;
  std::shared_ptr<WorkerProcess> process_;
  std::vector<CasePtr> running_;
  int strikes_ = 0;
  std::string last_trouble_;
};

/// How `lanes` are spread over worker processes. `gpus` is empty for a host target.
std::vector<WorkerOptions> crews_for(const WorkerOptions& options, int lanes,
                                     const std::vector<std::string>& gpus, bool shares_process);

/// The first `count` that `visible` names, which is CUDA_VISIBLE_DEVICES or null.
std::vector<std::string> gpu_names(const char* visible, int count);

}  // namespace samebits::fuzz

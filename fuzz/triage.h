// Turns failures into findings: one for each signature, saved at once and minimised on a thread of
// its own.
#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <string>
#include <vector>

#include "fuzz/crew.h"
#include "fuzz/journal.h"

namespace samebits::fuzz {

class Triage {
 public:
  /// Also goes back to the findings of earlier runs, with `options`.
  Triage(Journal& journal, std::vector<Known> known, const WorkerOptions& options);
  ~Triage() { close(); }
  Triage(const Triage&) = delete;
  Triage& operator=(const Triage&) = delete;

  /// `options` are for a worker on the device that failed. Returns whether the failure is new to
  /// this run's gate.
  bool add(const Job& job, const Outcome& outcome, const WorkerOptions& options);

  /// Throws what its thread has thrown, if that has ended.
  void rethrow();
  /// Waits for the work in hand, unless the workers are told to stop.
  void finish();

 private:
  struct Task {
    Signature signature;
    WorkerOptions options;
  };

  void close();
  void push(Task task);
  void work();
  void examine(const Task& task);
  [[nodiscard]] Finding minimized(const Finding& draft, WorkerOptions options) const;
  [[nodiscard]] std::optional<Finding> from_another_shard(const Finding& draft);
  void settle(const Finding& draft, std::optional<Finding> result);

  Journal& journal_;
  std::vector<Known> known_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  bool is_closed_ = false;
  std::future<void> thread_;
};

}  // namespace samebits::fuzz

#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "properties/case/case.h"
#include "properties/case/verdict.h"
#include "properties/run/process.h"

namespace samebits::harness {

/// The kind of failure of a call that outlasts the timeout.
inline constexpr const char* kHang = "the call does not return";

/// The supervisor's side of a worker. A crash or a hang becomes a `live` failure, and the next case
/// gets a new process.
class Worker {
 public:
  /// Throws what loading the target throws. `timeout` is the seconds that a call may take.
  Worker(std::filesystem::path library, double timeout);

  [[nodiscard]] const std::filesystem::path& library() const { return library_; }
  [[nodiscard]] double timeout() const { return timeout_; }
  [[nodiscard]] const Contract& contract() const { return contract_; }

  Verdict check(const Case& subject, const std::vector<Property>& properties);
  /// The next case starts in a process that has run nothing else.
  void retire_process() { process_.reset(); }

 private:
  void start();
  std::optional<Message> receive(Channel::Patience patience);
  Failure post_mortem(Failure place, double patience);

  std::filesystem::path library_;
  double timeout_;
  Contract contract_;
  std::unique_ptr<Process> process_;
};

}  // namespace samebits::harness

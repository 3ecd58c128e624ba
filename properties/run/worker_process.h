// The supervisor's side of one `samebits worker`.
#pragma once

#include <atomic>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "properties/case/case.h"
#include "properties/case/model.h"
#include "properties/case/verdict.h"
#include "properties/run/messages.h"
#include "properties/run/process.h"

namespace samebits::harness {

// Kinds of failure.
inline constexpr const char* kHang = "the call does not return";
inline constexpr const char* kOverMemory = "the call outgrows the memory cap";

inline constexpr const char* kInTheOtherTarget = ", in the --against target";

inline constexpr double kDefaultCompileTimeout = 600;

inline bool is_python(const std::filesystem::path& target) { return target.extension() == ".py"; }

struct WorkerOptions {
  std::filesystem::path library;  ///< Or a Python module.
  double timeout = 0;             ///< The seconds that a call may take.
  /// The same kernels with probes. If given, it reruns some of each passing case for coverage.
  std::filesystem::path probed = {};
  int lanes = 1;                        ///< The cases that run at once.
  std::optional<std::string> gpu = {};  ///< As CUDA_VISIBLE_DEVICES names it.
  size_t most_bytes = SIZE_MAX;
  const std::atomic<bool>* stop = nullptr;
  /// The same as `timeout`, for the host's part of a call to a target that compiles.
  double compile_timeout = kDefaultCompileTimeout;
  std::optional<ModelConfig> model = {};
  std::filesystem::path against = {};  ///< Another target, which must give the same bits.
  std::filesystem::path transcript = {};
  bool is_timed = false;  ///< Cases are timed instead of checked.
};

/// A case got no verdict, because of `stop` or because another lane ended the process.
struct Interrupted {};

/// Each lane is for one thread.
class WorkerProcess {
 public:
  /// Throws what loading the target throws.
  explicit WorkerProcess(WorkerOptions options);

  [[nodiscard]] const Contract& contract() const { return contract_; }
  [[nodiscard]] int visible_gpus() const { return visible_gpus_; }
  [[nodiscard]] size_t resident_bytes() const {
    return process_.resident_bytes() + (against_ ? against_->resident_bytes() : 0);
  }

  /// A crash or a hang is a `live` failure.
  Verdict check(const Case& subject, const std::vector<Property>& properties, int lane = 0);
  /// The lane's latest cases, each with the properties that it was checked for.
  [[nodiscard]] std::vector<CasePtr> history(int lane = 0) const;
  void kill();

 private:
  void await_greeting();
  Verdict obey(const Case& subject, const Order& order, int lane);
  Verdict check_against(const Case& subject, Order order, int lane);
  void remember(const Case& subject, const std::vector<Property>& properties, int lane);
  void throw_if_stopped();
  Verdict post_mortem(int lane, std::string kind, const std::string& detail);
  Verdict end_over_memory(int lane);

  WorkerOptions options_;
  Process process_;
  Contract contract_;
  int visible_gpus_ = 0;
  std::vector<std::deque<CasePtr>> histories_;
  std::atomic<bool> was_killed_ = false;
  std::unique_ptr<WorkerProcess> against_;
};

}  // namespace samebits::harness

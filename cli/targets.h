#pragma once

#include <filesystem>
#include <string>

#include "cli/options.h"
#include "properties/run/worker.h"

namespace samebits::cli {

/// The file behind a built-in target's name, or a path. Throws if there is none.
std::filesystem::path library_of(const std::string& target);

/// The shipped kernels, built with probes.
inline constexpr const char* kProbedTarget = "cuda-probed";

harness::WorkerOptions worker_options(const Options& options, const std::string& target);

struct OpenTarget {
  std::string name;  ///< What `--target` takes to get this target again.
  harness::Worker worker;
};

/// Starts a worker for `options.target`, and settles `auto`. With `for_coverage`, a worker of the
/// shipped kernels also runs the probed ones.
OpenTarget open_target(const Options& options, bool for_coverage = false);

}  // namespace samebits::cli

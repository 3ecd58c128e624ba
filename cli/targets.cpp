#include "cli/targets.h"

#include <fmt/core.h>

#include "properties/errors.h"
#include "properties/format/files.h"

namespace samebits::cli {

namespace fs = std::filesystem;
using harness::EnvironmentError;
using harness::InputError;

fs::path library_of(const std::string& target) {
  if (target != "cuda" && target != "emulator" && target != kProbedTarget) {
    if (fs::is_regular_file(target)) return target;
    throw InputError(
        "the target is {:?}; allowed: auto, cuda, emulator, or an existing FILE.so or FILE.py",
        target);
  }
  const fs::path library = harness::resource("targets/" + target + ".so");
  if (fs::exists(library)) return library;
  throw EnvironmentError("this build has no {} target: {} is missing", target, library.string());
}

harness::WorkerOptions worker_options(const Options& options, const std::string& target) {
  harness::WorkerOptions worker = {library_of(target), options.timeout};
  worker.compile_timeout = options.compile_timeout.value_or(worker.compile_timeout);
  if (!options.model.empty()) worker.model.emplace(options.model, options.ranks);
  if (!options.against.empty() && target != kProbedTarget)
    worker.against = library_of(options.against);
  return worker;
}

OpenTarget open_target(const Options& options, bool for_coverage) {
  const auto open = [&](const std::string& name) {
    harness::WorkerOptions worker = worker_options(options, name);
    if (for_coverage && name == "cuda") worker.probed = library_of(kProbedTarget);
    return OpenTarget{name, harness::Worker(worker)};
  };
  if (options.target != "auto") return open(options.target);
  try {
    return open("cuda");
  } catch (const EnvironmentError& error) {
    fmt::print(stderr, "Using the emulator, because of this: {}\n", error.what());
    return open("emulator");
  }
}

}  // namespace samebits::cli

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
    throw InputError("--target is {:?}; allowed: auto, cuda, emulator or an existing FILE.so",
                     target);
  }
  const fs::path library = harness::resource("targets/" + target + ".so");
  if (fs::exists(library)) return library;
  throw EnvironmentError("this build has no {} target: {} is missing", target, library.string());
}

OpenTarget open_target(const Options& options, bool for_coverage) {
  const auto open = [&](const std::string& name) {
    const fs::path probed = for_coverage && name == "cuda" ? library_of(kProbedTarget) : "";
    return OpenTarget{name, harness::Worker({library_of(name), options.timeout, probed})};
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

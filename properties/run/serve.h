#pragma once

#include <filesystem>
#include <functional>

#include "properties/case/case.h"
#include "properties/case/verdict.h"
#include "properties/target/target.h"

namespace samebits::harness {

using Loader = std::function<Target(int lane, int lanes)>;
using Timer = Verdict (*)(const Target& target, const Case& subject);

/// A worker process's whole life: loads the target, and checks cases until the supervisor is done.
/// `probed` may be empty.
void serve(const Loader& load, const std::filesystem::path& probed, Timer timer);

}  // namespace samebits::harness

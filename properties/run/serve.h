#pragma once

#include <filesystem>

namespace samebits::harness {

/// A worker process's whole life: loads the target, and checks cases until the supervisor is done.
/// `probed` may be empty.
void serve(const std::filesystem::path& library, const std::filesystem::path& probed);

}  // namespace samebits::harness

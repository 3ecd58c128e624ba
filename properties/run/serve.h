#pragma once

#include <filesystem>

namespace samebits::harness {

/// A worker process's whole life: loads the target, and checks cases until the supervisor is done.
void serve(const std::filesystem::path& library);

}  // namespace samebits::harness

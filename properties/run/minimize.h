#pragma once

#include <filesystem>

#include "properties/run/pass.h"
#include "properties/run/worker.h"

namespace samebits::harness {

/// Shrinks a finding's case for up to `seconds` while it fails in the same way, confirms the result
/// in a new process, and saves it under `out`. If the small case does not fail again, the large one
/// is kept.
Finding minimize(Worker& worker, const Finding& finding, double seconds,
                 const std::filesystem::path& out);

}  // namespace samebits::harness

#pragma once

#include <filesystem>

#include "properties/run/finding.h"
#include "properties/run/worker.h"

namespace samebits::harness {

/// Shrinks a finding's case for up to `seconds` while it fails in the same way, and saves it under
/// `out`. The result is replayed in new processes, which gives its flake rate. A case that fails
/// only after others keeps those that it needs.
Finding minimize(const WorkerOptions& options, Finding finding, double seconds,
                 const std::filesystem::path& out);

/// Whether a case that once failed `property` is checked for it and passes, several times over.
bool passes_now(Worker& worker, const Case& subject, Property property);

}  // namespace samebits::harness

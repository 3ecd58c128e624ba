#pragma once

#include <filesystem>

#include "properties/recurrent/spec.h"

namespace samebits::harness::recurrent {

/// As a history of one step. Its slots are renumbered, in their order, and only those that are read
/// are kept.
void save_call(LiveCall& call, const std::filesystem::path& path);

}  // namespace samebits::harness::recurrent

// Steers the emulator. One launch runs at a time in a process, and it is over when it returns.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "samebits/status.h"
#include "samebits/types.h"

namespace samebits::emulator {

struct Profile {
  std::string_view name;
  Device device;
};

/// The first is the default.
std::span<const Profile> profiles();

/// Sets the GPU to imitate. `seed` fixes the order of warps and blocks, and the garbage in shared
/// memory, for the launches that follow.
void configure(const Device& device, uint64_t seed);

/// Launches with their arguments as they were at capture, as in a CUDA graph.
using Graph = std::vector<std::function<Status()>>;

/// Until `end_capture`, launches are recorded instead of run.
void begin_capture();
Graph end_capture();
Status replay(const Graph& graph);

/// Set when an edge of the kernels or their launchers is taken. Only clang builds have any.
std::span<bool>& edge_flags();

}  // namespace samebits::emulator

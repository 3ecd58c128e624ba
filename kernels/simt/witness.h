#pragma once

namespace samebits::simt {

/// An empty kernel. Its attributes tell which of this build's architectures the driver picks.
const void* architecture_witness();

/// Its launch bound, since no attribute tells sm_90a from sm_90.
inline constexpr int kWitnessThreadsOn90a = 64;

}  // namespace samebits::simt

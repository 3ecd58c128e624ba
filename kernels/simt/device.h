// A kernel's only way to the hardware. nvcc maps it to intrinsics, the host compiler to the
// emulator. `cuda_device.h` documents each primitive.
#pragma once

#include <cstdint>

namespace samebits::simt {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxWarps = 32;
/// A group is four warps, from a multiple of four on.
inline constexpr int kGroupWarps = 4;
inline constexpr int kGroupThreads = kGroupWarps * kWarpSize;

/// `kCount` words that move in one load or store.
template <int kCount>
struct alignas(4 * kCount) Words {
  uint32_t word[kCount];
};

}  // namespace samebits::simt

#ifdef __CUDACC__
#include "kernels/simt/cuda_device.h"
#else
#include "emulator/device.h"
#endif

namespace samebits::simt {

SB_DEVICE int lane() { return static_cast<int>(static_cast<unsigned>(thread_index()) % kWarpSize); }
SB_DEVICE int warp() { return static_cast<int>(static_cast<unsigned>(thread_index()) / kWarpSize); }

SB_DEVICE void sync_cluster() {
  cluster_arrive();
  cluster_wait();
}

}  // namespace samebits::simt

// A top-K block's shared memory: this struct, then `capacity` keys, then `capacity` indices.
#pragma once

#include <cstdint>

#include "samebits/types.h"

namespace samebits::topk {

inline constexpr int kBinBits = 10;
inline constexpr int kBins = 1 << kBinBits;
inline constexpr int kMinThreads = kBins / 4;  // Each thread of a block sums four bins.
inline constexpr int kMaxThreads = 1024;
inline constexpr int kPortableCluster = 8;
inline constexpr int kMaxCluster = 16;

inline constexpr int kMinCapacity = 4096;
inline constexpr int kMaxCapacity = 16384;

/// The histogram bin in which the count from the top reaches a rank.
struct Crossing {
  uint32_t bin;
  int above;
  int inside;
};

struct alignas(16) Scratch {
  /// Zero between uses. The spare bin takes what is out of range, which is cheaper than a branch.
  uint32_t histogram[kBins + 1];
  // Two of each, used in turn, so that one barrier separates a write from the reads before it.
  uint32_t warp_counts[2][32];
  uint32_t block_count[2];
  uint32_t warp_low[32];
  uint32_t warp_high[32];
  uint32_t warp_present[32];
  Crossing crossing;
};

/// A whole row of 2 * `capacity` keys is staged in whole chunks from an aligned start, so it can
/// take one chunk more.
inline constexpr int kOverrunBytes = 2048;

constexpr int shared_bytes_for(int capacity) {
  return static_cast<int>(sizeof(Scratch)) + capacity * 8 + kOverrunBytes;
}

constexpr int blocks_that_fit(const Device& device, int capacity) {
  constexpr int kDriverBytesPerBlock = 1024;
  return device.shared_bytes_per_sm / (shared_bytes_for(capacity) + kDriverBytesPerBlock);
}

}  // namespace samebits::topk

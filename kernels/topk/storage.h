// The sizes of a top-K block, and the layout of its shared memory.
#pragma once

#include <cstdint>

#include "numerics/portable.h"
#include "samebits/topk.h"

namespace samebits::topk {

inline constexpr int kMinThreads = 128;
inline constexpr int kMaxThreads = 512;
inline constexpr int kPortableCluster = 8;
inline constexpr int kMaxCluster = 16;

/// A lane takes this many neighbouring scores, and a warp takes a chunk of them.
inline constexpr int kRun = kTopkBlock;
inline constexpr int kChunk = 32 * kRun;
inline constexpr int kMaxDepth = 3;

inline constexpr int kBinBits = 8;
inline constexpr int kBins = 1 << kBinBits;
/// What a block tells each of the others at a time: a histogram of 16-bit counts.
inline constexpr int kMessageBytes = 2 * kBins;

inline constexpr int kMaxCapacity = 16384;
inline constexpr int kMaxSortedRows = 2048;

/// The histogram bin in which the count from the top reaches a rank.
struct alignas(16) Crossing {
  int bin;
  int above;
  int inside;
  int second_bin;  ///< That of a second rank, if one was asked for.
  /// The parts of `above` and `inside` that are in the row's earlier blocks.
  int above_before;
  int inside_before;
};

/// Arrays come in twos, which take turns, so that one barrier parts a write from the reads before.
struct alignas(128) Scratch {
  /// The spare bin takes what is out of range, which is cheaper than a branch.
  uint32_t histograms[2][kBins + 4];
  uint32_t warp_counts[2][32];
  uint32_t warp_surveys[32][4];
  Crossing crossing;
  alignas(16) uint32_t agreed[4];
  uint64_t signals[2];
};

/// Byte offsets. `Scratch` comes first.
struct Storage {
  int inboxes = sizeof(Scratch);
  int chunks = 0;  ///< The ring that scores stream through. Later it holds the winners.
  int keys = 0;
  int positions = 0;
  int end = 0;
  int capacity = 0;  ///< In keys.

  static constexpr Storage of(const TopkPlan& plan, int k, int score_bytes) {
    const int ring_bytes = plan.depth * plan.threads * kRun * score_bytes;
    const int stage_bytes = (plan.capacity + 4) * 4;  // Its last quad may be partial.
    Storage storage = {.capacity = plan.capacity};
    storage.chunks = storage.inboxes + (plan.cluster > 1 ? 2 * plan.cluster * kMessageBytes : 0);
    storage.keys = storage.chunks + (ring_bytes > 4 * k ? ring_bytes : (k + 3) / 4 * 16);
    storage.positions = storage.keys + stage_bytes;
    storage.end = (storage.positions + stage_bytes + 127) / 128 * 128;
    return storage;
  }
};

}  // namespace samebits::topk

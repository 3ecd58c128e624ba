// Finds a threshold by narrowing histograms. The sample, the radix engine and the final refinement
// all use it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "kernels/simt/device.h"
#include "kernels/topk/cluster.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/sources.h"
#include "kernels/topk/storage.h"

namespace samebits::topk {

/// A point in the contract's order. It admits greater keys, and equal keys up to a position, so it
/// can pass through a plateau of any width.
struct Cut {
  static constexpr int kAllTies = std::numeric_limits<int>::max();

  uint32_t key;
  int last_tie = kAllTies;
};

/// How many keys a cut must admit.
struct Quota {
  int least;
  int most;
};

/// The values from `low` to `low + span`.
struct Range {
  uint32_t low;
  uint32_t span;
};

struct Survey {
  Range range;
  int present;
};

SB_DEVICE void clear_histogram(Scratch& scratch) {
  if (simt::thread_index() < kBins / 4) {
    reinterpret_cast<Quad*>(scratch.histogram)[simt::thread_index()] = {};
  }
}

/// The range and number of the staged keys. Starting from it saves `find_cut` a round or two.
SB_DEVICE Survey survey(const StagedKeys& staged, Scratch& scratch) {
  uint32_t below_low = ~0U;  // An absent key wraps round to the top, and so is never the minimum.
  uint32_t high = 0;
  uint32_t present = 0;
  for_each_key(staged, [&](uint32_t key, int /*slot*/) {
    below_low = std::min(below_low, key - 1);
    high = std::max(high, key);
    present += std::min(key, 1U);
  });
  below_low = simt::warp_min(below_low);
  high = simt::warp_max(high);
  present = simt::warp_sum(present);
  if (simt::lane() == 0) {
    scratch.warp_low[simt::warp()] = below_low;
    scratch.warp_high[simt::warp()] = high;
    scratch.warp_present[simt::warp()] = present;
  }
  simt::sync_block();
  const bool is_warp = simt::lane() < simt::block_warps();
  const uint32_t low = simt::warp_min(is_warp ? scratch.warp_low[simt::lane()] : ~0U) + 1;
  high = simt::warp_max(is_warp ? scratch.warp_high[simt::lane()] : 0);
  present = simt::warp_sum(is_warp ? scratch.warp_present[simt::lane()] : 0);
  return {{low, high - low}, static_cast<int>(present)};
}

/// The first lane at which the running sum of `count` reaches `rank`, as a crossing.
SB_DEVICE Crossing cross_lanes(uint32_t count, int rank) {
  const uint32_t through = simt::warp_prefix_sum(count);
  const int lane = simt::popcount(simt::ballot(through < static_cast<uint32_t>(rank)));
  return {static_cast<uint32_t>(simt::kWarpSize - 1 - lane),
          static_cast<int>(simt::shuffle(through - count, lane)),
          static_cast<int>(simt::shuffle(count, lane))};
}

/// One warp searches 32 groups of bins and then one group, from the top, and clears the histogram.
SB_DEVICE void search_histogram(Scratch& scratch, int rank) {
  constexpr int kGroupQuads = kBins / simt::kWarpSize / 4;
  const int from_top = simt::kWarpSize - 1 - simt::lane();
  auto* quads = reinterpret_cast<Quad*>(scratch.histogram);
  uint32_t count = 0;
  SB_UNROLL
  for (int step = 0; step < kGroupQuads; ++step) {
    // Lanes start at different quads to keep off each other's banks.
    const Quad bins = quads[from_top * kGroupQuads + (step + from_top) % kGroupQuads];
    count += bins.word[0] + bins.word[1] + bins.word[2] + bins.word[3];
  }
  const Crossing group = cross_lanes(count, rank);
  const uint32_t first_bin = group.bin * simt::kWarpSize;
  const Crossing bin = cross_lanes(scratch.histogram[first_bin + from_top], rank - group.above);
  simt::sync_warp();
  if (simt::lane() == 0) {
    scratch.crossing = {first_bin + bin.bin, group.above + bin.above, bin.inside};
  }
  SB_UNROLL
  for (int step = 0; step < kGroupQuads; ++step) quads[step * simt::kWarpSize + simt::lane()] = {};
}

/// Narrows `range` until the values from its low end up meet `quota`, and says whether they do.
/// If not, the range has become one value, and `quota` is what that value's holders must supply.
template <class Source, class ValueOf>
SB_DEVICE bool narrow(const Source& source, ValueOf value_of, Range& range, Quota& quota,
                      Scratch& scratch) {
  while (range.span > 0) {
    const int shift = std::max(simt::bit_width(range.span) - kBinBits, 0);
    for_each_key(source, [&](uint32_t key, int position) {
      const uint32_t offset = value_of(key, position) - range.low;
      simt::atomic_increment(&scratch.histogram[offset <= range.span ? offset >> shift : kBins]);
    });
    if constexpr (Source::kIsRow) {
      if (simt::cluster_blocks() > 1) sum_cluster_histograms(scratch);
    }
    simt::sync_block();
    if (simt::warp() == 0) search_histogram(scratch, quota.least);
    simt::sync_block();

    const Crossing crossing = scratch.crossing;
    const uint32_t skipped = crossing.bin << shift;
    range = {range.low + skipped, std::min(range.span - skipped, (1U << shift) - 1)};
    quota = {quota.least - crossing.above, quota.most - crossing.above};
    if (crossing.inside <= quota.most) return true;
    SB_PROBE("topk.cut.narrowed");
  }
  return false;
}

/// A cut that meets `quota`. `range` covers the source's keys, of which there are enough.
/// A row is searched by its whole cluster, the stage by one block.
template <class Source>
SB_DEVICE Cut find_cut(const Source& source, Range range, Quota quota, Scratch& scratch) {
  const auto by_key = [](uint32_t key, int /*position*/) { return key; };
  if (narrow(source, by_key, range, quota, scratch)) return {range.low};

  if constexpr (Source::kIsRow) {
    SB_PROBE("topk.cut.ties_in_row");
  } else {
    SB_PROBE("topk.cut.ties_in_stage");
  }
  // Earlier ties rank higher, so search the complements of their positions.
  const uint32_t tied = range.low;
  const auto by_position = [tied](uint32_t key, int position) {
    return key == tied ? ~static_cast<uint32_t>(position) : kAbsent;
  };
  const auto last = static_cast<uint32_t>(source.extent() - 1);
  Range positions = {~last, last};
  narrow(source, by_position, positions, quota, scratch);
  return {tied, static_cast<int>(~positions.low)};
}

}  // namespace samebits::topk

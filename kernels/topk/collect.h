// One pass over a block's slice, which stages what a cut admits in order of position.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/cut.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/reader.h"

namespace samebits::topk {

/// Lanes have uneven numbers of candidates, so this loop does as little as it can.
SB_DEVICE void list_positions(uint32_t admitted, int first_position, int32_t* to) {
  constexpr int kBatch = 4;
  SB_UNROLL_BY(1)
  for (; admitted != 0; to += kBatch) {
    SB_UNROLL
    for (int item = 0; item < kBatch; ++item, admitted &= admitted - 1) {
      const int position = first_position + simt::lowest_bit(admitted);
      if (admitted != 0) to[item] = position;
    }
  }
}

/// The warp stages the keys of the slots from `first` up to `end`, and counts them.
template <class Format>
SB_DEVICE void add_keys(const Chunk<Format>& chunk, int first, int end, const Search& search,
                        const Team& team, const Stage& stage, const Histogram& histogram) {
  constexpr int kBatch = 4;
  SB_UNROLL_BY(1)
  for (; first < end; first += kBatch * simt::kWarpSize) {
    const int base = first + team.lane;
    uint32_t key[kBatch];
    SB_UNROLL
    for (int item = 0; item < kBatch; ++item) {
      const int position = stage.positions[std::min(base + item * simt::kWarpSize, end - 1)];
      key[item] = Keys<Format>::of(chunk[position - chunk.start]);
    }
    SB_UNROLL
    for (int item = 0; item < kBatch; ++item) {
      const bool is_own = base + item * simt::kWarpSize < end;
      if (is_own) stage.keys[base + item * simt::kWarpSize] = key[item];
      histogram.add(is_own ? search.bin_within(key[item]) : kBins);
    }
  }
}

/// Also counts the first round of `search`. If the stage overflows, it saturates the histogram.
template <class Format>
SB_DEVICE void collect(Reader<Format>& reader, const Cut& cut, const Search& search, Team& team,
                       Stage& stage, const Histogram& histogram) {
  int staged = 0;
  reader.walk([&](const Chunk<Format>& chunk) {
    const int first_position = chunk.start + chunk.run;
    const uint32_t admitted =
        chunk.own == 0 ? 0 : chunk.reaching(cut.key + (first_position <= cut.last_tie ? 0 : 1));
    const Share share = team.share_out(simt::popcount(admitted));
    const int first = staged + static_cast<int>(share.in_warps_before);
    int32_t* own = stage.positions + staged + share.before;
    staged += static_cast<int>(share.in_block);
    if (staged > stage.capacity) return false;
    list_positions(admitted, first_position, own);
    simt::sync_warp();
    add_keys(chunk, first, first + static_cast<int>(share.in_warp), search, team, stage, histogram);
    return true;
  });
  if (staged > stage.capacity) {
    SB_PROBE("topk.collect.overflow");
    histogram.saturate();
  } else {
    stage.close(team, staged);
  }
}

}  // namespace samebits::topk

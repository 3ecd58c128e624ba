// From the staged candidates to exactly K winners. Each block keeps its own, in order.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/cut.h"
#include "kernels/topk/probes.h"

namespace samebits::topk {

/// The slots of the output that a block fills.
struct Slots {
  int first;
  int count;
};

/// Lists the positions of the staged keys above `range`, and of the first `ties` within it. Returns
/// how many those are. A barrier must precede reads of them.
SB_DEVICE int list_winners(Team& team, const Stage& stage, Range range, int ties,
                           int32_t* winners) {
  // An odd number of quads for each thread keeps the lanes off each other's banks.
  const int quads = (stage.count + 3) / 4;
  const int span = 4 * (share_of(quads, team.threads) | 1);
  const int begin = team.thread * span;
  const int end = std::min(begin + span, stage.count);
  const uint32_t high = range.low + range.span;

  constexpr uint32_t kTie = 1 << 16;  // One prefix sum serves both counts.
  uint32_t counts = 0;
  SB_UNROLL_BY(1)
  for (int slot = begin; slot < end; slot += 4) {
    const Quad keys = stage.quad_at(slot);
    SB_UNROLL
    for (const uint32_t key : keys.word) {
      if (key >= range.low) counts += key > high ? 1 : kTie;
    }
  }
  const Share share = team.share_out(counts);
  const auto listed = [&](uint32_t sum) {
    return static_cast<int>(sum % kTie) + std::min(static_cast<int>(sum / kTie), ties);
  };

  winners += listed(share.before);
  int ties_left = ties - static_cast<int>(share.before / kTie);
  SB_UNROLL_BY(1)
  for (int slot = begin; slot < end; slot += 4) {
    const Quad keys = stage.quad_at(slot);
    const Quad positions = *reinterpret_cast<const Quad*>(stage.positions + slot);
    SB_UNROLL
    for (int item = 0; item < 4; ++item) {
      const bool is_above = keys.word[item] > high;
      const bool is_tie = !is_above && keys.word[item] >= range.low;
      if (is_above || (is_tie && ties_left > 0))
        *winners++ = static_cast<int32_t>(positions.word[item]);
      ties_left -= is_tie ? 1 : 0;
    }
  }
  return listed(share.in_block);
}

/// `crossing` is that of the first round of `search`. The rounds end at a range that is wanted
/// whole, or at one key, whose holders win in order of position.
SB_DEVICE Slots refine(Search search, Crossing crossing, Team& team, const Stage& stage,
                       Histogram& histogram, int32_t* winners) {
  while (search.narrow(crossing)) {
    SB_PROBE("topk.refine.narrowed");
    stage.for_each_key(team,
                       [&](uint32_t key, int /*slot*/) { histogram.add(search.bin_of(key)); });
    crossing = histogram.cross<Scope::kRow>(search.least);
  }
  if (crossing.inside > search.least) SB_PROBE("topk.refine.ties");
  const int ties_before = std::min(crossing.inside_before, search.least);
  const int count = list_winners(team, stage, search.range, search.least - ties_before, winners);
  simt::sync_block();
  return {search.taken_before + ties_before, count};
}

}  // namespace samebits::topk

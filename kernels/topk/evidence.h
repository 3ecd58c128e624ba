// Stages the few scores that a guess goes by: those at the hints, or a sample.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/reader.h"
#include "kernels/topk/sampling.h"
#include "kernels/topk/team.h"

namespace samebits::topk {

struct Survey {
  Range range;
  int present;
};

/// One thread's part of a survey.
class Surveyor {
 public:
  SB_DEVICE void add(uint32_t key) {
    below_low_ = std::min(below_low_, key - 1);
    high_ = std::max(high_, key);
    present_ += std::min(key, 1U);
  }

  /// Holds the barrier that completes the stage.
  [[nodiscard]] SB_DEVICE Survey finish(const Team& team) const {
    auto* surveys = reinterpret_cast<Quad*>(team.scratch().warp_surveys);
    const Quad own = {
        {simt::warp_min(below_low_), simt::warp_max(high_), simt::warp_sum(present_)}};
    if (team.lane == 0) surveys[team.warp] = own;
    simt::sync_block();
    const Quad other = surveys[team.lane & (team.warps - 1)];
    const uint32_t low = simt::warp_min(other.word[0]) + 1;
    const uint32_t present = simt::warp_sum(team.lane < team.warps ? other.word[2] : 0);
    return {{low, simt::warp_max(other.word[1]) - low}, static_cast<int>(present)};
  }

 private:
  uint32_t below_low_ = ~0U;  ///< An absent key wraps round to the top, and so is never the least.
  uint32_t high_ = 0;
  uint32_t present_ = 0;
};

/// Positions outside the row are absent. `meanwhile` runs once the last loads are on their way.
template <class Format, class PositionAt, class Meanwhile>
SB_DEVICE Survey stage_scores(const Row<Format>& row, int size, PositionAt position_at,
                              Stage& stage, const Team& team, Meanwhile meanwhile) {
  constexpr int kBatch = 4;
  Surveyor surveyor;
  for (int round = 0; round < size; round += kBatch * team.threads) {
    const auto slot_of = [&](int item) { return round + item * team.threads + team.thread; };
    int position[kBatch];
    typename Format::Bits score[kBatch];
    SB_UNROLL
    for (int item = 0; item < kBatch; ++item)
      position[item] = position_at(std::min(slot_of(item), size - 1));
    SB_UNROLL
    for (int item = 0; item < kBatch; ++item) score[item] = row.at(position[item]);
    if (round + kBatch * team.threads >= size) meanwhile();
    SB_UNROLL
    for (int item = 0; item < kBatch; ++item) {
      if (slot_of(item) >= size) continue;
      const uint32_t key = row.contains(position[item]) ? Keys<Format>::of(score[item]) : kAbsent;
      stage.keys[slot_of(item)] = key;
      stage.positions[slot_of(item)] = position[item];
      surveyor.add(key);
    }
  }
  stage.close(team, size);
  return surveyor.finish(team);
}

/// Reads four scores at a time, from the first aligned place at or after each sampled position.
/// All loads are asynchronous copies, so however many a thread has, it waits only once.
/// `meanwhile` returns how many groups of copies it has started.
template <class Format, class Meanwhile>
SB_DEVICE Survey stage_dense_sample(const Row<Format>& row, const Sampling& sampling, Stage& stage,
                                    const Team& team, Meanwhile meanwhile) {
  using Bits = typename Format::Bits;
  struct alignas(4 * sizeof(Bits)) Four {
    Bits score[4];
  };
  const auto position_at = [&](int slot) {
    return ((sampling.position(slot) + row.skew() + 3) & ~3) - row.skew();
  };
  stage.count = sampling.size & ~3;
  SB_UNROLL_BY(1)
  for (int slot = 4 * team.thread; slot < stage.count; slot += 4 * team.threads) {
    const int position = position_at(slot);
    simt::copy_if<sizeof(Four)>(position + 4 <= row.length, stage.keys + slot,
                                row.scores + position);
  }
  simt::commit_copies();
  simt::await_copies(meanwhile());

  Surveyor surveyor;
  SB_UNROLL_BY(1)
  for (int slot = 4 * team.thread; slot < stage.count; slot += 4 * team.threads) {
    const Four four = *reinterpret_cast<const Four*>(stage.keys + slot);
    const auto position = static_cast<uint32_t>(position_at(slot));
    Quad keys;
    SB_UNROLL
    for (int item = 0; item < 4; ++item) {
      const uint32_t key = Keys<Format>::of(four.score[item]);
      keys.word[item] = row.contains(static_cast<int>(position + 3)) ? key : kAbsent;
      surveyor.add(keys.word[item]);
    }
    *reinterpret_cast<Quad*>(stage.keys + slot) = keys;
    *reinterpret_cast<Quad*>(stage.positions + slot) = {{position, position, position, position}};
  }
  return surveyor.finish(team);
}

}  // namespace samebits::topk

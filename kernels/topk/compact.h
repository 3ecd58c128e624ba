// Numbers the keys that a cut admits, in order of position. Prefix sums give each its slot, so the
// order is the same on every run and the output needs no sort.
#pragma once

#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/cut.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/sources.h"
#include "kernels/topk/storage.h"

namespace samebits::topk {

/// Bit i says whether the cut admits the lane's key i.
template <class Keys>
SB_DEVICE uint32_t admitted(const Keys& chunk, const Cut& cut) {
  const bool has_ties = chunk.start <= cut.last_tie;
  const uint32_t bound = has_ties ? cut.key - 1 : cut.key;
  uint32_t mask = 0;
  SB_UNROLL
  for (int item = 0; item < Keys::kKeys; ++item) {
    if (chunk.key[item] > bound) mask |= 1U << item;
  }
  if (has_ties && chunk.start + Keys::kSpan > cut.last_tie) {
    SB_PROBE("topk.compact.ties_end_in_chunk");
    SB_UNROLL
    for (int item = 0; item < Keys::kKeys; ++item) {
      if (chunk.key[item] == cut.key && chunk.position(item) > cut.last_tie) mask &= ~(1U << item);
    }
  }
  return mask;
}

/// A count for each quad, a byte apiece, so that one prefix sum serves all four. A warp's sum for
/// one quad is at most 128.
struct QuadCounts {
  uint32_t bytes;

  template <int kQuads>
  static SB_DEVICE QuadCounts of(uint32_t mask) {
    uint32_t bytes = 0;
    SB_UNROLL
    for (int quad = 0; quad < kQuads; ++quad) {
      bytes += static_cast<uint32_t>(simt::popcount(mask & (0xFU << (4 * quad)))) << (8 * quad);
    }
    return {bytes};
  }
  [[nodiscard]] SB_DEVICE int at(int quad) const {
    return static_cast<int>((bytes >> (8 * quad)) & 0xFF);
  }
  [[nodiscard]] SB_DEVICE int sum() const { return at(0) + at(1) + at(2) + at(3); }
};

/// Which of a lane's keys are admitted, and where they fall among the warp's.
struct Admission {
  uint32_t mask;
  QuadCounts in_lanes_below;
  QuadCounts in_warp;

  template <class Keys>
  static SB_DEVICE Admission of(const Keys& chunk, const Cut& cut) {
    const uint32_t mask = admitted(chunk, cut);
    const QuadCounts own = QuadCounts::of<Keys::kQuads>(mask);
    const uint32_t through = simt::warp_prefix_sum(own.bytes);
    return {mask, {through - own.bytes}, {simt::shuffle(through, simt::kWarpSize - 1)}};
  }

  /// `first` is the warp's first slot.
  template <class Keys, class Emit>
  SB_DEVICE void emit_all(const Keys& chunk, int first, Emit emit) const {
    SB_UNROLL
    for (int quad = 0; quad < Keys::kQuads; ++quad) {
      if (in_warp.at(quad) == 0) continue;  // The usual case in a long row.
      int slot = first + in_lanes_below.at(quad);
      first += in_warp.at(quad);
      SB_UNROLL
      for (int item = 4 * quad; item < 4 * quad + 4; ++item) {
        if ((mask >> item & 1) != 0) emit(slot++, chunk.key[item], chunk.position(item));
      }
    }
  }
};

/// Hands out slots to the warps of a block, tile after tile.
class SlotDealer {
 public:
  /// Every warp calls this once a tile, and gets the first of its `count` slots.
  SB_DEVICE int claim(int count, Scratch& scratch) {
    uint32_t* counts = scratch.warp_counts[turn_];
    turn_ ^= 1;
    if (simt::lane() == 0) counts[simt::warp()] = static_cast<uint32_t>(count);
    simt::sync_block();
    const uint32_t other = simt::lane() < simt::block_warps() ? counts[simt::lane()] : 0;
    const auto before = static_cast<int>(simt::warp_sum(simt::lane() < simt::warp() ? other : 0));
    const int first = dealt_ + before;
    dealt_ += static_cast<int>(simt::warp_sum(other));
    return first;
  }

  [[nodiscard]] SB_DEVICE int dealt() const { return dealt_; }

 private:
  int dealt_ = 0;
  int turn_ = 0;
};

/// Calls `emit(slot, key, position)` for each admitted key, and returns their number. If that is
/// more than `room`, the count is still right but only some were emitted, none beyond `room`.
template <class Source, class Emit>
SB_DEVICE int compact(const Source& source, const Cut& cut, int room, Scratch& scratch, Emit emit) {
  using Keys = typename Source::Keys;
  SlotDealer dealer;
  for_each_chunk(source, [&](const Keys& chunk, bool has_keys) {
    const Admission admission = has_keys ? Admission::of(chunk, cut) : Admission{};
    const int first = dealer.claim(admission.in_warp.sum(), scratch);
    if (dealer.dealt() <= room) {
      admission.emit_all(chunk, first, emit);
    } else {
      SB_PROBE("topk.compact.overflow");
    }
  });
  return dealer.dealt();
}

}  // namespace samebits::topk

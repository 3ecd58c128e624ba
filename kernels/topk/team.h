// A thread's place among the blocks that share a row, and what they do together.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/simt/bulk.h"
#include "kernels/simt/device.h"
#include "kernels/topk/storage.h"

namespace samebits::topk {

using Quad = simt::Words<4>;

/// Rounded up. `parts` is a power of two.
SB_DEVICE int share_of(int count, int parts) {
  return (count + parts - 1) >> (simt::bit_width(parts) - 1);
}

/// A thread's share of a block-wide prefix sum.
struct Share {
  uint32_t before;
  uint32_t in_warps_before;
  uint32_t in_warp;
  uint32_t in_block;
};

/// How often each of the things that take turns has been used.
struct Turns {
  int sums = 0;
  int exchanges = 0;
  int histograms = 0;
};

class Team {
 public:
  const int thread = simt::thread_index();
  const int lane = thread & (simt::kWarpSize - 1);
  const int warp = static_cast<int>(simt::shuffle(thread, 0) / simt::kWarpSize);
  const int threads = simt::block_threads();
  const int warps = static_cast<int>(static_cast<unsigned>(threads) / simt::kWarpSize);
  const int rank = simt::cluster_rank();
  /// How many of the cluster's blocks take part: a power of two.
  int blocks = simt::cluster_blocks();
  Turns turns;

  template <class T>
  [[nodiscard]] SB_DEVICE T* shared(int offset) const {
    return reinterpret_cast<T*>(memory_ + offset);
  }
  [[nodiscard]] SB_DEVICE Scratch& scratch() const { return *shared<Scratch>(0); }

  /// Ends with the arrival at a cluster barrier, whose wait must precede any `exchange`.
  SB_DEVICE void open_inboxes() const {
    if (thread < 2) simt::init(signal(thread), 1);
    simt::cluster_arrive_relaxed();
  }

  /// Holds a block barrier.
  SB_DEVICE Share share_out(uint32_t count) {
    uint32_t* counts = scratch().warp_counts[turns.sums++ & 1];
    const uint32_t in_warp = simt::warp_sum(count);
    if (lane == 0) counts[warp] = in_warp;
    const uint32_t in_lanes_before = simt::warp_prefix_sum(count) - count;
    simt::sync_block();
    const uint32_t other = lane < warps ? counts[lane] : 0;
    const uint32_t in_warps_before = simt::warp_sum(lane < warp ? other : 0);
    return {in_warps_before + in_lanes_before, in_warps_before, in_warp, simt::warp_sum(other)};
  }

  /// Warp 0 of every block calls this. Each lane posts a quad to all the blocks. It returns the
  /// blocks' messages, one after another. No block can be two exchanges ahead of another, so two
  /// inboxes are enough.
  SB_DEVICE const Quad* exchange(Quad own) {
    const int turn = turns.exchanges & 1;
    Quad* inbox = shared<Quad>(sizeof(Scratch)) + turn * blocks * simt::kWarpSize;
    if (lane == 0) simt::arrive(signal(turn), blocks * kMessageBytes);
    SB_UNROLL_BY(1)
    for (int step = 0; step < blocks; step += 2) {
      simt::post(inbox + rank * simt::kWarpSize + lane, own, signal(turn), rank ^ (step + 1));
      simt::post(inbox + rank * simt::kWarpSize + lane, own, signal(turn), rank ^ step);
    }
    simt::await(signal(turn), turns.exchanges++ >> 1);
    return inbox;
  }

 private:
  [[nodiscard]] SB_DEVICE simt::Signal& signal(int turn) const {
    return reinterpret_cast<simt::Signal&>(scratch().signals[turn]);
  }

  std::byte* const memory_ = simt::held_shared_memory();
};

/// Keys with their positions, in shared memory. It holds evidence first, and candidates later.
struct Stage {
  uint32_t* keys;
  int32_t* positions;
  int capacity;
  int count = 0;

  static SB_DEVICE Stage of(const Team& team, const Storage& storage) {
    return {team.shared<uint32_t>(storage.keys), team.shared<int32_t>(storage.positions),
            storage.capacity};
  }

  /// Fills the last quad with absent keys. A barrier must follow.
  SB_DEVICE void close(const Team& team, int staged) {
    count = staged;
    if (team.thread < 4) keys[count + team.thread] = 0;
  }

  [[nodiscard]] SB_DEVICE Quad quad_at(int slot) const {
    return *reinterpret_cast<const Quad*>(keys + slot);
  }

  /// Calls `visit(key, slot)` for the block's keys, and for some absent ones. Whole warps go round
  /// together, or the compiler would check for divergence at every collective from here on.
  template <class Visit>
  SB_DEVICE void for_each_key(const Team& team, Visit visit) const {
    SB_UNROLL_BY(1)
    for (int first = 4 * simt::kWarpSize * team.warp; first < count; first += 4 * team.threads) {
      const int slot = first + 4 * team.lane;
      const Quad quad = slot < count ? quad_at(slot) : Quad{};
      SB_UNROLL
      for (int item = 0; item < 4; ++item) visit(quad.word[item], slot + item);
    }
  }
};

}  // namespace samebits::topk

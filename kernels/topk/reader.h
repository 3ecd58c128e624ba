// Streams a block's slice of a row through shared memory.
//
// Each warp has a ring of chunks that asynchronous copies fill. A tile is one chunk for each warp.
// Within a chunk, each lane takes a run of 32 neighbouring scores.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/keys.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/team.h"
#include "samebits/topk_maxima.h"

namespace samebits::topk {

/// The scores that compete in one row.
template <class Format>
struct Row {
  const typename Format::Bits* scores;
  int64_t stride;
  int length;

  [[nodiscard]] SB_DEVICE bool contains(int position) const {
    return static_cast<uint32_t>(position) < static_cast<uint32_t>(length);
  }
  /// 0 outside the row.
  [[nodiscard]] SB_DEVICE typename Format::Bits at(int position) const {
    return contains(position) ? scores[position * stride] : 0;
  }
  /// How far the first score is into its cache line.
  [[nodiscard]] SB_DEVICE int skew() const {
    return static_cast<int>(reinterpret_cast<uintptr_t>(scores) % 128 / sizeof(*scores));
  }
};

/// The chunk that a warp holds, as one of its lanes sees it.
template <class Format>
struct Chunk {
  using Bits = typename Format::Bits;
  static constexpr int kBytes = kChunk * sizeof(Bits);
  static constexpr int kPerWord = 4 / sizeof(Bits);
  static constexpr int kRunQuads = kRun / kPerWord / 4;

  std::byte* data;
  int start = 0;     ///< The position of the chunk's first score. It may be negative.
  int run = 0;       ///< How far into the chunk the lane's run starts.
  uint32_t own = 0;  ///< Bit i says whether the run's score i is there.

  /// Quads are shuffled within each line, so that lanes which read along their runs use all banks.
  static SB_DEVICE int offset_of(int index) {
    const int bytes = index * static_cast<int>(sizeof(Bits));
    return bytes ^ (bytes >> 3 & 0x70);
  }
  [[nodiscard]] SB_DEVICE Bits& operator[](int index) const {
    return *reinterpret_cast<Bits*>(data + offset_of(index));
  }
  [[nodiscard]] SB_DEVICE Quad quad(int number) const {
    return *reinterpret_cast<const Quad*>(data + (offset_of(run) ^ 16 * number));
  }

  /// Calls `visit(bits, item)` for the lane's run, whether or not each score is there.
  template <class Visit>
  SB_DEVICE void for_each_score(Visit visit) const {
    SB_UNROLL
    for (int number = 0; number < kRunQuads; ++number) {
      const Quad scores = quad(number);
      SB_UNROLL
      for (int item = 0; item < 4 * kPerWord; ++item) {
        visit(static_cast<Bits>(scores.word[item / kPerWord] >> item % kPerWord * 16),
              number * 4 * kPerWord + item);
      }
    }
  }

  /// Bit i says whether the run's score i has at least this key.
  [[nodiscard]] SB_DEVICE uint32_t reaching(uint32_t key) const {
    const Bits bound = Keys<Format>::bits_of(key - 1);
    uint32_t halves[2] = {};
    SB_UNROLL
    for (int number = 0; number < kRunQuads; ++number) {
      const Quad scores = quad(number);
      SB_UNROLL
      for (int place = 0; place < 4; ++place) {
        const int item = (4 * number + place) * kPerWord;
        if constexpr (kPerWord == 1) {
          if (!(Format::widen(scores.word[place]) <= Format::widen(bound)))
            halves[place % 2] |= 1U << item;
        } else {
          halves[item / 16] |= simt::pair_exceeds<Format>(scores.word[place], bound * 0x10001U) &
                               0x20001U << item % 16;
        }
      }
    }
    if constexpr (kPerWord == 2) {
      halves[0] = (halves[0] | halves[0] >> 16) & 0xFFFF;
      halves[1] = (halves[1] | halves[1] << 16) & 0xFFFF0000;
    }
    return key > Keys<Format>::kNan ? 0 : (halves[0] | halves[1]) & own;
  }
};

/// Fills a chunk at the ends of a row, or from a strided one. Inline, it would cost the usual path
/// its registers.
template <class Format>
SB_OUT_OF_LINE void copy_scores(Row<Format> row, std::byte* data, int position, int lane) {
  SB_PROBE("topk.load.scalar");
  constexpr int kBatch = 16;
  const Chunk<Format> chunk = {data};
  SB_UNROLL_BY(1)
  for (int first = 0; first < kChunk; first += kBatch * simt::kWarpSize) {
    typename Format::Bits scores[kBatch];
    SB_UNROLL
    for (int step = 0; step < kBatch; ++step)
      scores[step] = row.at(position + first + step * simt::kWarpSize);
    SB_UNROLL
    for (int step = 0; step < kBatch; ++step)
      chunk[lane + first + step * simt::kWarpSize] = scores[step];
  }
}

template <class Format>
class Reader {
  using Chunk = topk::Chunk<Format>;
  using Bits = typename Format::Bits;

 public:
  /// Reads the positions of `row` from `begin` up to `end`. Copies need `begin` to be aligned.
  SB_DEVICE Reader(const Team& team, std::byte* ring, int depth, Row<Format> row, int begin,
                   int end)
      : row(row),
        ring_(ring + team.warp * depth * Chunk::kBytes),
        depth_(depth),
        lane_(team.lane),
        begin_(begin),
        end_(end),
        offset_(team.warp * kChunk),
        tile_span_(team.warps * kChunk),
        is_dense_(row.stride == 1 && (row.skew() + begin) * sizeof(Bits) % 16 == 0) {}

  const Row<Format> row;

  /// From here on, a run is left out if the maxima of its blocks are below `key`.
  SB_DEVICE void skip_below(uint32_t key, Vector<const float> maxima) {
    maxima_ = maxima;
    bound_ = Keys<Format>::score_of(key - 1);
    next_maximum_ = maximum_at(begin_ + offset_);
  }

  /// Starts the copies of a `walk`, which then overlap with whatever comes first. Returns how many
  /// groups they are.
  SB_DEVICE int start() {
    SB_UNROLL_BY(1)
    for (int tile = 0; tile < depth_; ++tile) fetch();
    return depth_;
  }

  /// After `start`. Every warp calls `visit(chunk)` for every tile, so it may hold a barrier. It
  /// returns whether to go on.
  template <class Visit>
  SB_DEVICE void walk(Visit visit) {
    for (int tile = begin_; true;) {
      simt::await_copies(depth_ - 1);
      simt::sync_warp();
      const int start = tile + offset_;
      const bool is_skipped = (skipped_ >> (depth_ - 1) & 1) != 0;
      const bool goes_on = visit(Chunk{ring_ + next_slot_ * Chunk::kBytes, start, lane_ * kRun,
                                       is_skipped ? 0 : present(start + lane_ * kRun)});
      tile += tile_span_;
      if (!goes_on || tile >= end_) break;
      simt::sync_warp();
      fetch();
    }
    simt::await_copies(0);
    simt::sync_warp();
    fetched_ = next_slot_ = 0;
    maxima_ = {};
  }

  /// Calls `visit(key, position)` for every score of the slice, and for some absent ones.
  template <class Visit>
  SB_DEVICE void for_each_key(const Team& /*team*/, Visit visit) {
    start();
    walk([&](const Chunk& chunk) {
      if (chunk.start >= end_) return true;
      chunk.for_each_score([&](Bits bits, int item) {
        visit((chunk.own >> item & 1) != 0 ? Keys<Format>::of(bits) : kAbsent,
              chunk.start + chunk.run + item);
      });
      return true;
    });
  }

 private:
  [[nodiscard]] SB_DEVICE uint32_t present(int first) const {
    const auto below = [](int count) {
      return count >= kRun ? ~0U : (1U << std::max(count, 0)) - 1;
    };
    return below(end_ - first) & ~below(-first);
  }

  /// Of the lane's run in a chunk. The run lies in one block, or in two if the row is unaligned.
  [[nodiscard]] SB_DEVICE float maximum_at(int start) const {
    const auto at = [&](int position) {
      return maxima_.data[std::clamp(position, 0, row.length - 1) / kRun * maxima_.stride];
    };
    const int first = start + lane_ * kRun;
    return begin_ % kRun == 0 ? at(first) : higher_score(at(first), at(first + kRun - 1));
  }

  SB_DEVICE void fetch() {
    const int start = begin_ + offset_ + fetched_++ * tile_span_;
    const Chunk chunk = {ring_ + next_slot_ * Chunk::kBytes, start};
    next_slot_ = next_slot_ + 1 < depth_ ? next_slot_ + 1 : 0;
    skipped_ <<= 1;
    uint32_t wanted = ~0U;
    if (maxima_.data != nullptr) {
      SB_PROBE("topk.load.skipping");
      const bool is_skipped = next_maximum_ <= bound_;
      skipped_ |= is_skipped ? 1 : 0;
      wanted = simt::ballot(!is_skipped);
      next_maximum_ = maximum_at(start + tile_span_);
    }
    if (start < end_) {
      if (is_dense_ && start >= 0 && start + kChunk <= end_) {
        copy_quads(chunk, wanted);
      } else {
        copy_scores(row, chunk.data, start + lane_, lane_);
      }
    }
    simt::commit_copies();
  }

  /// `wanted` has a bit for each run.
  SB_DEVICE void copy_quads(const Chunk& chunk, uint32_t wanted) const {
    SB_PROBE("topk.load.vector");
    constexpr int kPerQuad = 4 * Chunk::kPerWord;
    constexpr int kStep = simt::kWarpSize * kPerQuad;
    const int first = lane_ * kPerQuad;
    const Bits* from = row.scores + chunk.start + first;
    wanted >>= first / kRun;
    // The shuffle repeats after two steps.
    std::byte* to[] = {chunk.data + Chunk::offset_of(first),
                       chunk.data + Chunk::offset_of(first + kStep)};
    SB_UNROLL
    for (int step = 0; step < Chunk::kRunQuads; ++step) {
      simt::copy_if<16>((wanted >> step * kStep / kRun & 1) != 0,
                        to[step % 2] + step / 2 * 2 * kStep * sizeof(Bits), from + step * kStep);
    }
  }

  std::byte* const ring_;
  const int depth_;
  const int lane_;
  const int begin_;
  const int end_;
  const int offset_;
  const int tile_span_;
  const bool is_dense_;

  int fetched_ = 0;
  int next_slot_ = 0;
  uint32_t skipped_ = 0;  ///< The lane's runs, with the last that was fetched in bit 0.
  Vector<const float> maxima_ = {};
  float bound_ = 0;
  float next_maximum_ = 0;
};

}  // namespace samebits::topk

// The two places that keys are read from: a slice of a row, and the stage in shared memory.
//
// A key is an unsigned number that orders scores as the contract does. Key 0 stands for no score.
// A warp reads a source in chunks. Each lane takes a few quads of four neighbouring keys, and
// positions ascend by quad, then lane, then place in the quad.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/probes.h"
#include "numerics/formats.h"

namespace samebits::topk {

inline constexpr uint32_t kAbsent = 0;
inline constexpr int kQuadSpan = 4 * simt::kWarpSize;
using Quad = simt::Words<4>;

template <class Format>
inline constexpr int kUnusedKeyBits = 23 - Format::kMantissaBits;

/// Bits that a 16-bit format cannot set are shifted out, which saves a histogram round.
template <class Format>
SB_DEVICE uint32_t key_of(typename Format::Bits score) {
  const uint32_t bits = simt::canonical_bits(Format::widen(score));
  const auto flip = static_cast<uint32_t>(static_cast<int32_t>(bits) >> 31) | 0x80000000U;
  return (bits ^ flip) >> kUnusedKeyBits<Format>;
}

/// One lane's share of a chunk.
template <int kQuadCount>
struct Chunk {
  static constexpr int kQuads = kQuadCount;
  static constexpr int kKeys = 4 * kQuads;
  static constexpr int kSpan = kQuads * kQuadSpan;

  int start;  ///< Of the whole warp's chunk.
  int first;  ///< This lane's first position.
  uint32_t key[kKeys];

  [[nodiscard]] static SB_DEVICE int offset(int item) { return item / 4 * kQuadSpan + item % 4; }
  [[nodiscard]] static SB_DEVICE int first_of(int start) {
    return simt::opaque(start + 4 * simt::lane());
  }
  [[nodiscard]] SB_DEVICE int position(int item) const { return first + offset(item); }

  /// Marks the keys outside [0, end) as absent.
  SB_DEVICE void clip(int end) {
    if (start >= 0 && start + kSpan <= end) return;
    SB_UNROLL
    for (int item = 0; item < kKeys; ++item) {
      if (static_cast<uint32_t>(position(item)) >= static_cast<uint32_t>(end)) key[item] = kAbsent;
    }
  }
};

/// The scores that compete in one row. Strided rows get their own kernel, because their addresses
/// would cost dense rows the registers that hold loads in flight.
template <class ScoreFormat, bool kIsDense>
struct ScoreRow {
  using Format = ScoreFormat;
  using Bits = typename Format::Bits;
  static constexpr bool kDense = kIsDense;

  const Bits* scores;
  int64_t stride;
  int length;

  [[nodiscard]] SB_DEVICE const Bits* at(int64_t position) const {
    return scores + (kDense ? position : position * stride);
  }
  [[nodiscard]] SB_DEVICE bool contains(int position) const {
    return static_cast<uint32_t>(position) < static_cast<uint32_t>(length);
  }
};

/// One block's part of a row. `begin` is negative where that aligns the chunks to cache lines.
template <class Row>
struct RowSlice {
  using Format = typename Row::Format;
  using Bits = typename Row::Bits;
  using Keys = Chunk<4>;
  static constexpr bool kIsRow = true;
  static constexpr int kScoresPerWord = 4 / sizeof(Bits);
  static constexpr int kWordsPerQuad = 4 / kScoresPerWord;
  static constexpr int kScoresPerLine = 128 / sizeof(Bits);

  struct Fetched {
    simt::Words<kWordsPerQuad> quad[Keys::kQuads];
  };

  Row row;
  int begin;
  int end;

  static SB_DEVICE RowSlice of(const Row& row, int part, int parts) {
    const auto skew =
        static_cast<int>(reinterpret_cast<uintptr_t>(row.scores) / sizeof(Bits) % kScoresPerLine);
    const int chunks = (row.length + skew + Keys::kSpan - 1) / Keys::kSpan;
    const int span = (chunks + parts - 1) / parts * Keys::kSpan;
    const int begin = part * span - skew;
    return {row, begin, std::min(begin + span, row.length)};
  }

  /// The end of the positions that the whole cluster searches.
  [[nodiscard]] SB_DEVICE int extent() const { return row.length; }

  /// Starts the loads of a chunk. Nothing waits for them until `keys`.
  [[nodiscard]] SB_DEVICE Fetched fetch(int start) const {
    Fetched fetched{};
    const int first = Keys::first_of(start);
    if (Row::kDense && start >= 0 && start + Keys::kSpan <= end) {
      SB_PROBE("topk.load.vector");
      SB_UNROLL
      for (int quad = 0; quad < Keys::kQuads; ++quad) {
        fetched.quad[quad] =
            simt::load_words<kWordsPerQuad>(row.at(int64_t{first} + Keys::offset(4 * quad)));
      }
    } else if (start < end) {
      SB_PROBE("topk.load.scalar");
      SB_UNROLL
      for (int item = 0; item < Keys::kKeys; ++item) {
        const bool inside = row.contains(first + Keys::offset(item));
        const uint32_t bits = inside ? *row.at(int64_t{first} + Keys::offset(item)) : 0;
        fetched.quad[item / 4].word[item % 4 / kScoresPerWord] |= bits << shift_of(item);
      }
    }
    return fetched;
  }

  [[nodiscard]] SB_DEVICE Keys keys(const Fetched& fetched, int start) const {
    Keys chunk{start, Keys::first_of(start), {}};
    SB_UNROLL
    for (int item = 0; item < Keys::kKeys; ++item) {
      const uint32_t word = fetched.quad[item / 4].word[item % 4 / kScoresPerWord];
      chunk.key[item] = key_of<Format>(static_cast<Bits>(word >> shift_of(item)));
    }
    chunk.clip(end);
    return chunk;
  }

  /// Asks for the slice's first lines, one a thread, so that memory works while the block guesses.
  SB_DEVICE void prefetch() const {
    const int position = begin + simt::thread_index() * kScoresPerLine;
    if (position < end) simt::prefetch(row.at(std::max(position, 0)));
  }

 private:
  static SB_DEVICE int shift_of(int item) { return item % kScoresPerWord * 16; }
};

/// The first `end` keys of the stage. Positions are slots.
struct StagedKeys {
  using Keys = Chunk<2>;
  static constexpr bool kIsRow = false;

  struct Fetched {};

  const uint32_t* slots;
  int end;
  int begin = 0;

  [[nodiscard]] SB_DEVICE int extent() const { return end; }
  [[nodiscard]] static SB_DEVICE Fetched fetch(int /*start*/) { return {}; }

  [[nodiscard]] SB_DEVICE Keys keys(Fetched /*nothing*/, int start) const {
    Keys chunk{start, Keys::first_of(start), {}};
    SB_UNROLL
    for (int quad = 0; quad < Keys::kQuads; ++quad) {
      const Quad keys = *reinterpret_cast<const Quad*>(slots + chunk.position(4 * quad));
      SB_UNROLL
      for (int place = 0; place < 4; ++place) chunk.key[4 * quad + place] = keys.word[place];
    }
    chunk.clip(end);
    return chunk;
  }
};

/// Walks a source in tiles of one chunk a warp, loading each tile while the last one is in use.
/// Every warp calls `visit(chunk, has_keys)` for every tile, so `visit` may hold a barrier.
template <class Source, class Visit>
SB_DEVICE void for_each_chunk(const Source& source, Visit visit) {
  const int tile_span = simt::block_warps() * Source::Keys::kSpan;
  const int offset = simt::warp() * Source::Keys::kSpan;
  auto fetched = source.fetch(source.begin + offset);
  for (int tile = source.begin; tile < source.end; tile += tile_span) {
    const bool has_keys = tile + offset < source.end;
    typename Source::Keys chunk{};
    if (has_keys) {
      chunk = source.keys(fetched, tile + offset);
      fetched = source.fetch(tile + offset + tile_span);
    }
    visit(chunk, has_keys);
  }
}

/// Calls `visit(key, position)` for every key, and for some absent ones, in no fixed order.
template <class Source, class Visit>
SB_DEVICE void for_each_key(const Source& source, Visit visit) {
  for_each_chunk(source, [&](const typename Source::Keys& chunk, bool has_keys) {
    if (!has_keys) return;
    SB_UNROLL
    for (int item = 0; item < Source::Keys::kKeys; ++item) {
      visit(chunk.key[item], chunk.position(item));
    }
  });
}

}  // namespace samebits::topk

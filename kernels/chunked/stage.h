// One step of the chunked scan, and what it keeps in shared memory.
//
// With the scalings left out, a chunk of keys K, queries Q and values V moves the state S on by
//   U = T (V - K S^T);  out = Q S^T + P U;  S += U^T K.
// P and T mix the chunk's tokens, and do not depend on S. In Mamba2, U is V.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/recurrent/elements.h"
#include "kernels/recurrent/kernels.h"
#include "kernels/simt/matrix.h"

namespace samebits::recurrent::chunked {

using simt::Fragment;
using simt::kBlockSize;
using simt::kTileBlocks;
using simt::kTileSize;
using simt::Panel;
using simt::Strip;
using simt::Sums;
using simt::Tile;

static_assert(kChunkTokens == kTileSize && kSliceRows == kTileSize);

template <class RuleType, class FormatType, int kKeyPanels, Team kOwnTeam>
struct Shape {
  using Rule = RuleType;
  using Format = FormatType;
  static constexpr int kPanels = kKeyPanels;  ///< Of 64 key columns.
  static constexpr Team kTeam = kOwnTeam;
  static constexpr bool kHopper = kTeam != Team::kPortable;
  static constexpr int kSteppers = steppers_of(kTeam);  ///< Of a block.
  static constexpr bool kPredicts = Rule::kPredicts;
};

template <class Rule>
struct Args {
  BatchArgs batch;
  ScanTensors tensors;
  Rule rule;
  Divisor blocks_per_head;
  Divisor heads_per_group;
  Divisor items_per_row;
  int item_blocks;
  int block_rows;
  int workers;
  Share share;
  int key_dim;
  int value_dim;
  Log log;
};

/// Up to 64 tokens, for a block's rows of one head's state.
struct alignas(16) Step {
  static constexpr int kFromZero = -1;
  static constexpr int kGoesOn = -2;

  int token = 0;
  int count = -1;  ///< 0 to do no more than load or save, and -1 after the last step.
  int head = 0;
  int first_row = 0;
  int read_slot = kGoesOn;
  int save_slot = -1;
  uint32_t saves_snapshot : 1 = 0;
  /// It ends within its chunk, for a snapshot. It leaves the state as it was, and has no output.
  uint32_t is_aside : 1 = 0;
  float skip = 0;  ///< Mamba2's d.

  [[nodiscard]] SB_DEVICE bool is_end() const { return count < 0; }
  /// It moves on the state that is in the registers.
  [[nodiscard]] SB_DEVICE bool is_plain() const {
    return read_slot == kGoesOn && !is_aside && count > 0;
  }
  [[nodiscard]] SB_DEVICE int outputs() const { return is_aside || is_end() ? 0 : count; }
};

/// A number for each token, in an order that gives a lane those of a block's columns in one load.
struct alignas(16) ByColumn {
  float values[kTileSize];

  SB_DEVICE float& operator[](int token) {
    return values[(token & ~14) + (token & 6) * 2 + (token & 8) / 4];
  }
  /// For each of the lane's sums.
  [[nodiscard]] SB_DEVICE Sums of_block(int block, int lane) const {
    const auto four =
        std::bit_cast<Floats<4>>(simt::read_words<4>(&values[block * kBlockSize + (lane & 3) * 4]));
    return {four[0], four[1], four[0], four[1], four[2], four[3], four[2], four[3]};
  }
};

/// Decays are multiplied up in runs of this many tokens. No product is ever divided, so none
/// overflows or cancels, and a token costs one exp.
inline constexpr int kRunTokens = 8;
inline constexpr int kRuns = kTileSize / kRunTokens;

struct alignas(16) Decays {
  float own[kTileSize];
  float entering[kTileSize];  ///< Over the run, up to and with the token.
  ByColumn gain;
  ByColumn leaving;  ///< Over the rest of the run, times the gain.
};

/// What scales each token's column of a product with the state.
struct Factors {
  ByColumn recall;  ///< Of S k.
  ByColumn carry;   ///< Of S q.
  ByColumn fade;    ///< Of u, on its way into the state.
  float decay;      ///< Of the state, over the whole chunk.
};

template <class Shape>
struct Stage {
  static constexpr int kKeyTiles = 2 * Shape::kPanels;

  Tile inputs[kKeyTiles + Shape::kSteppers + 1];
  Tile mixers[Shape::kPredicts ? 2 : 1];  ///< P, then T.
  Factors factors;
  Step step;
  Decays decays[2];  ///< For even and odd rounds, since they outlast the keys.

  /// All that a `Preparer` writes, from `mixers` on.
  static constexpr int kPreparedBytes = sizeof(mixers) + sizeof(Factors);

  [[nodiscard]] SB_DEVICE const Tile* keys() const { return inputs; }
  [[nodiscard]] SB_DEVICE const Tile* queries() const { return inputs + Shape::kPanels; }
  /// The outputs take their place.
  SB_DEVICE Tile& values(int stepper = 0) { return inputs[kKeyTiles + stepper]; }
  /// Mamba2's z, or the scratch in which GDN finds T.
  SB_DEVICE Tile& spare() { return inputs[kKeyTiles + Shape::kSteppers]; }
};

template <class Format>
SB_DEVICE Fragment narrowed(const Sums& sums) {
  return std::bit_cast<Fragment>(Pack<8>::narrowed<Format>(sums));
}

template <class Format>
SB_DEVICE Strip narrowed(const Panel& sums) {
  Strip strip;
  SB_UNROLL
  for (int block = 0; block < kTileBlocks; ++block) strip[block] = narrowed<Format>(sums[block]);
  return strip;
}

template <class Format>
SB_DEVICE Sums widened(const Fragment& block) {
  return std::bit_cast<Pack<8>>(block).widened<Format>();
}

SB_DEVICE Sums times(Sums sums, const Sums& factors) {
  SB_UNROLL
  for (int element = 0; element < 8; ++element) sums[element] *= factors[element];
  return sums;
}

/// A thread's place in its group of four warps.
struct Seat {
  int warp;
  int lane;

  /// From a shuffle, so that the compiler knows that a branch on the warp keeps it together.
  static SB_DEVICE Seat own() {
    return {static_cast<int>(simt::shuffle(simt::warp(), 0) % simt::kGroupWarps), simt::lane()};
  }
  /// The first or the second of the two rows that it has of a tile.
  [[nodiscard]] SB_DEVICE int row(int half) const {
    return warp * kBlockSize + simt::row_in_block(lane, 2 * half);
  }
};

}  // namespace samebits::recurrent::chunked

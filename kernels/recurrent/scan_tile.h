// How a scan kernel spreads a head's state over threads, and what it keeps in shared memory.
//
// Eight lanes share a row of the state. Of every 32 columns each holds four, so one thread's
// columns are the same in every kernel, and so is the order of every sum.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/recurrent/elements.h"
#include "kernels/recurrent/kernels.h"

namespace samebits::recurrent {

inline constexpr int kRowLanes = 8;
inline constexpr int kLaneGroups = simt::kWarpSize / kRowLanes;
inline constexpr int kChunkColumns = 4 * kRowLanes;

/// Calls with a log have kernels of their own, so that the others keep their registers.
template <ScanKernel kKernel, bool kHasLog, int kMostColumns, int kRows = kFewWarpRows>
struct ScanShape {
  static constexpr bool kLogged = kHasLog;
  static constexpr bool kPipelined = kKernel == ScanKernel::kPipelined;
  static constexpr bool kGeneral = kKernel == ScanKernel::kGeneral;
  static constexpr int kColumns = kMostColumns;
  static constexpr int kChunks = kMostColumns / kChunkColumns;
  static constexpr int kWarpRows = kRows;
  static constexpr int kThreadRows = kWarpRows / kLaneGroups;
  /// A group of lanes stages a token's key and query. With fewer tokens than groups, other warps
  /// take the queries. Long keys get a shorter tile, so that two fit on every GPU.
  static constexpr int kGroupVectors = kPipelined && kMostColumns <= 128 ? 2 : 1;
  static constexpr int kKeyWarps = kPipelined ? kScanWarps * kGroupVectors / 2 : 1;
  static constexpr int kTokens = kLaneGroups * kKeyWarps;
  static constexpr int kBuffers = kPipelined ? 2 : 1;
  /// Of a warp's tokens by rows, what each lane stages and writes out.
  static constexpr int kLaneItems = kTokens * kWarpRows / simt::kWarpSize;

  /// One thread's part of a row, a key or a query.
  using Columns = std::array<Floats<4>, kChunks>;
  using RowValues = Floats<kThreadRows>;

  /// Shared memory serves a 16-byte load in half the time if neighbouring lanes want the same
  /// address. Global memory is faster if they want the next. So a row's lanes are apart where the
  /// state stays in registers for long, and together otherwise.
  static constexpr int kLaneSpacing = kPipelined ? kLaneGroups : 1;

  /// Which eighth of a row this lane holds, and which rows of the warp's.
  static SB_DEVICE int eighth() { return simt::lane() / kLaneSpacing % kRowLanes; }
  static SB_DEVICE int row_of(int own) {
    return own * kLaneGroups + (kPipelined ? simt::lane() % kLaneGroups : simt::lane() / kRowLanes);
  }
  static SB_DEVICE bool holds(int chunk, int key_dim) {
    return !kGeneral || chunk * kChunkColumns + 4 * eighth() < key_dim;
  }
};

inline constexpr int kKey = 0;
inline constexpr int kQuery = 1;

struct alignas(8) Gates {
  float decay;
  float gain;
};

/// What all of a block's warps need of some tokens.
template <class Shape>
struct alignas(16) KeyTile {
  float vectors[2][Shape::kTokens][Shape::kChunks * kChunkColumns];  ///< By `kKey` and `kQuery`.
  Gates gates[Shape::kTokens];
};

/// The same tokens, for one warp's rows.
template <class Shape>
struct alignas(16) RowTile {
  /// Each lane's share of an output. Adding them up later keeps shuffles out of the token loop.
  float shares[Shape::kTokens][Shape::kWarpRows][kRowLanes];
  float values[Shape::kTokens][Shape::kWarpRows];
  uint32_t z[Shape::kTokens][Shape::kWarpRows];
};

template <class Shape>
struct ScanStorage {
  KeyTile<Shape> keys[Shape::kBuffers];
  RowTile<Shape> rows[kScanWarps][Shape::kBuffers];

  static SB_DEVICE ScanStorage& of_block() {
    return *reinterpret_cast<ScanStorage*>(simt::shared_memory());
  }
  static constexpr int bytes_for(int warps) { return sizeof(keys) + warps * sizeof(rows[0]); }
};

template <class Rule>
struct ScanArgs {
  BatchArgs batch;
  ScanTensors tensors;
  Rule rule;
  Divisor heads;
  Divisor heads_per_group;
  Divisor blocks_per_head;
  int blocks;
  int first_wave;
  int warps;
  int key_dim;
  int value_dim;
  bool keys_are_packed;
  bool decodes_at_once;  ///< A row of one token needs no staging.
  bool defers;
  Log log;
};

/// Which rows of which head a warp works on.
struct Place {
  int row;  ///< Of the batch.
  int head;
  int group;
  int first_row;
};

template <class Shape, class Rule>
SB_DEVICE Place place_of(const ScanArgs<Rule>& args, int block, int warp) {
  const int row_head = args.blocks_per_head.quotient(block);
  const int head = args.heads.remainder(row_head);
  return {args.heads.quotient(row_head), head, args.heads_per_group.quotient(head),
          (args.blocks_per_head.remainder(block) * args.warps + warp) * Shape::kWarpRows};
}

SB_DEVICE Floats<4> read_floats(const float* first) {
  return std::bit_cast<Floats<4>>(simt::read_words<4>(first));
}
SB_DEVICE void write_floats(float* first, const Floats<4>& values) {
  simt::write_words(first, std::bit_cast<simt::Words<4>>(values));
}

SB_DEVICE float sum_of(const Floats<4>& values) {
  return (values[0] + values[1]) + (values[2] + values[3]);
}

/// This lane's share of a dot product.
template <class Shape>
SB_DEVICE float share_of_dot(const typename Shape::Columns& a, const typename Shape::Columns& b,
                             int key_dim) {
  Floats<4> sums = {};
  SB_UNROLL
  for (int chunk = 0; chunk < Shape::kChunks; ++chunk) {
    if (!Shape::holds(chunk, key_dim)) continue;
    SB_UNROLL
    for (int index = 0; index < 4; ++index) {
      sums[index] = fmaf(a[chunk][index], b[chunk][index], sums[index]);
    }
  }
  return sum_of(sums);
}

}  // namespace samebits::recurrent

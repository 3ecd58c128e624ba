// The shapes in which tensor cores and bulk copies take 16-bit matrices.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace samebits::simt {

inline constexpr int kTileSize = 64;
inline constexpr int kBlockSize = 16;
inline constexpr int kTileBlocks = kTileSize / kBlockSize;

/// 64 by 64 elements of shared memory. A row's runs of 8 are permuted by the row's number, as the
/// hardware's 128-byte swizzle has it, so that eight rows' runs lie in different banks.
struct alignas(1024) Tile {
  uint16_t elements[kTileSize * kTileSize];

  static constexpr int index_of(int row, int column) {
    return row * kTileSize + (column ^ (row & 7) * 8);
  }
  constexpr uint16_t& at(int row, int column) { return elements[index_of(row, column)]; }
  [[nodiscard]] constexpr const uint16_t& at(int row, int column) const {
    return elements[index_of(row, column)];
  }
};

/// A lane's part of a warp's 16 by 16 block: four pairs of neighbours in a row.
using Fragment = std::array<uint32_t, 4>;
/// The same elements in fp32.
using Sums = std::array<float, 8>;

constexpr int row_in_block(int lane, int element) { return lane / 4 + element / 2 % 2 * 8; }
constexpr int column_in_block(int lane, int element) {
  return lane % 4 * 2 + element % 2 + element / 4 * 8;
}

/// Four blocks side by side.
using Strip = std::array<Fragment, kTileBlocks>;
using Panel = std::array<Sums, kTileBlocks>;

/// How bulk copies find a [tokens, heads, columns] array. Only the machine can read it.
struct alignas(64) TileMap {
  std::array<std::byte, 128> opaque;
};

/// A tile's first element in such an array. Its rows are tokens.
struct Corner {
  int token;
  int head;
  int column;
};

}  // namespace samebits::simt

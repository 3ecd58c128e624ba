// The tensor cores on the emulator, which follow Hopper's rule in every profile.
// `kernels/simt/cuda_matrix.h` documents them.
#pragma once

#include <cstring>
#include <numeric>

#include "numerics/formats.h"

namespace samebits::emulator {

struct BlockProduct {
  simt::Sums* sums;
  const simt::Fragment* a;
  const simt::Fragment* b;
};

/// It is computed only once it is awaited, so a kernel that does not wait gets stale sums.
struct TileProduct {
  WarpWork work;
  simt::Panel* sums;
  const simt::Strip* a;
  const simt::Tile* b;
  bool is_transposed;
  bool accumulates;
  uint64_t digest;                     ///< Of the tiles.
  const simt::Tile* a_tile = nullptr;  ///< In place of `a`.
};

// Each takes one of the above from every lane, or else a fragment.
template <class Format>
void multiply_blocks(const LaneOperands& lanes);
template <class Format>
void multiply_by_tile(const LaneOperands& lanes);
void transpose_block(const LaneOperands& lanes);

void start(const TileProduct& product);
/// The thread's oldest, if more than `left` are in flight.
const TileProduct* take_product(int left);

/// Of this lane's two rows. Reading them here also shows them to sanitizers.
inline uint64_t digest_of(const simt::Tile& tile) {
  std::array<uint64_t, 32> words;
  std::memcpy(words.data(), &tile.at(0, 0) + simt::lane() * 2 * simt::kTileSize, sizeof(words));
  return std::reduce(words.begin(), words.end());
}

template <bool kTransposed>
int index_in_tile(int block_row, int block_column, int element) {
  const int row = simt::row_in_block(simt::lane(), element);
  const int column = simt::column_in_block(simt::lane(), element);
  return simt::Tile::index_of(block_row * simt::kBlockSize + (kTransposed ? column : row),
                              block_column * simt::kBlockSize + (kTransposed ? row : column));
}

using Halves = std::array<uint16_t, 8>;

}  // namespace samebits::emulator

namespace samebits::simt {

SB_INLINE Fragment transposed(Fragment block) {
  emulator::offer(emulator::transpose_block, &block).pass();
  return block;
}

template <bool kTransposed = false>
Fragment load_block(const Tile& tile, int block_row, int block_column) {
  emulator::Halves halves;
  for (int element = 0; element < 8; ++element) {
    halves[element] =
        tile.elements[emulator::index_in_tile<kTransposed>(block_row, block_column, element)];
  }
  return std::bit_cast<Fragment>(halves);
}

template <bool kTransposed = false>
void store_block(Tile& tile, int block_row, int block_column, const Fragment& block) {
  const auto halves = std::bit_cast<emulator::Halves>(block);
  for (int element = 0; element < 8; ++element) {
    tile.elements[emulator::index_in_tile<kTransposed>(block_row, block_column, element)] =
        halves[element];
  }
}

template <class Format>
SB_INLINE void multiply_add(Sums& sums, const Fragment& a, const Fragment& b) {
  emulator::BlockProduct product = {&sums, &a, &b};
  emulator::offer(emulator::multiply_blocks<Format>, &product).pass();
}

inline void settle(Panel& /*sums*/) {}
inline void keep_order() {}

template <class Format, bool kTransposed>
void start_product(Panel& sums, Strip& a, const Tile& b, bool accumulates) {
  emulator::require_aligned(&b, alignof(Tile));
  emulator::start({emulator::multiply_by_tile<Format>, &sums, &a, &b, kTransposed, accumulates,
                   emulator::digest_of(b)});
}

template <class Format>
void start_product(Panel& sums, const Tile& a, const Tile& b, bool accumulates) {
  for (const Tile* tile : {&a, &b}) emulator::require_aligned(tile, alignof(Tile));
  emulator::start({emulator::multiply_by_tile<Format>, &sums, nullptr, &b, true, accumulates,
                   emulator::digest_of(a) + emulator::digest_of(b), &a});
}

template <int kLeft>
SB_INLINE void await_products() {
  while (const emulator::TileProduct* oldest = emulator::take_product(kLeft)) {
    emulator::TileProduct product = *oldest;
    uint64_t digest = emulator::digest_of(*product.b);
    Strip rows;
    if (const Tile* a = product.a_tile) {
      digest += emulator::digest_of(*a);
      for (int block = 0; block < kTileBlocks; ++block)
        rows[block] = load_block(*a, warp() % kGroupWarps, block);
      product.a = &rows;
    }
    if (digest != product.digest) emulator::fault("a tile changed while a product was reading it");
    emulator::offer(product.work, &product).pass();
  }
}

template <int kCount>
void give_up_registers() {}
template <int kCount>
void claim_registers() {}

}  // namespace samebits::simt

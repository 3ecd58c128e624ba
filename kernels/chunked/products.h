// A group's product of 64 by 64 matrices: in the background on Hopper, and elsewhere at once, block
// by block. Both chain the same steps, so they give the same bits.
#pragma once

#include "kernels/chunked/stage.h"

namespace samebits::recurrent::chunked {

/// As `simt::start_product`.
template <class Shape, bool kTransposed>
SB_DEVICE void start(Panel& sums, Strip& a, const Tile& b, bool accumulates) {
  using Format = typename Shape::Format;
  if constexpr (Shape::kHopper) {
    simt::start_product<Format, kTransposed>(sums, a, b, accumulates);
  } else {
    if (!accumulates) sums = {};
    SB_UNROLL
    for (int step = 0; step < kTileBlocks; ++step) {
      SB_UNROLL
      for (int block = 0; block < kTileBlocks; ++block) {
        simt::multiply_add<Format>(sums[block], a[step],
                                   kTransposed ? simt::load_block(b, block, step)
                                               : simt::load_block<true>(b, step, block));
      }
    }
  }
}

/// Starts one product for each of these panels: a times the transpose of the tiles side by side.
template <class Shape, int kFirst, int kEnd>
SB_DEVICE void start_dots(Panel& sums, std::array<Strip, Shape::kPanels>& a, const Tile* b) {
  SB_UNROLL
  for (int panel = kFirst; panel < kEnd; ++panel)
    start<Shape, true>(sums, a[panel], b[panel], panel > 0);
}

/// The warp's 16 rows of a tile.
SB_DEVICE Strip load_rows(const Tile& tile, int warp) {
  Strip strip;
  SB_UNROLL
  for (int block = 0; block < kTileBlocks; ++block)
    strip[block] = simt::load_block(tile, warp, block);
  return strip;
}

/// The same for all panels, where a is in tiles too.
template <class Shape>
SB_DEVICE void start_dots(Panel& sums, const Tile* a, const Tile* b, int warp) {
  SB_UNROLL
  for (int panel = 0; panel < Shape::kPanels; ++panel) {
    if constexpr (Shape::kHopper) {
      simt::start_product<typename Shape::Format>(sums, a[panel], b[panel], panel > 0);
    } else {
      Strip rows = load_rows(a[panel], warp);
      start<Shape, true>(sums, rows, b[panel], panel > 0);
    }
  }
}

/// Makes `sums` readable, if no more than `kLater` products were started after theirs.
template <class Shape, int kLater>
SB_DEVICE void finish(Panel& sums) {
  if constexpr (Shape::kHopper) {
    simt::await_products<kLater>();
    simt::settle(sums);
  }
}

template <class Shape, int kLater>
SB_DEVICE void finish(std::array<Panel, Shape::kPanels>& all) {
  if constexpr (Shape::kHopper) {
    simt::await_products<kLater>();
    SB_UNROLL
    for (Panel& sums : all) simt::settle(sums);
  }
}

}  // namespace samebits::recurrent::chunked

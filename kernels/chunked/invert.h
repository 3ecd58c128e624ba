// T = (I - N)^-1 for a strictly lower triangular N, on tensor cores. Their operands are fp16
// whatever the activations are: the entries are near 1 or below, and bf16 has too few bits for
// correlated keys.
#pragma once

#include "kernels/chunked/stage.h"

namespace samebits::recurrent::chunked {

/// Of one block on the diagonal. If M inverts its diagonal blocks of some size, and C is the part
/// of N that joins them in pairs, then M + M C M inverts those of twice the size.
SB_DEVICE Sums invert_block(const Fragment& lower, int lane) {
  const auto apart = [&](int element) {
    return simt::row_in_block(lane, element) ^ simt::column_in_block(lane, element);
  };
  Sums inverse = widened<F16>(lower);
  SB_UNROLL
  for (int element = 0; element < 8; ++element) {
    if (apart(element) != 1) inverse[element] = apart(element) == 0 ? 1 : 0;
  }
  const Fragment upper = simt::transposed(lower);
  SB_UNROLL
  for (int size = 2; size < kBlockSize; size *= 2) {
    Fragment joins;
    SB_UNROLL
    for (int pair = 0; pair < 4; ++pair)
      joins[pair] = apart(2 * pair) / size == 1 ? upper[pair] : 0;
    const Fragment known = narrowed<F16>(inverse);
    Sums joined = {};
    simt::multiply_add<F16>(joined, known, joins);
    simt::multiply_add<F16>(inverse, narrowed<F16>(joined), simt::transposed(known));
  }
  return inverse;
}

/// One warp's row of blocks, from the diagonal leftwards. `scratch` has the inverted blocks on its
/// diagonal, and N below.
template <class Format>
SB_DEVICE Strip solve_row(const Tile& scratch, const Sums& diagonal, int warp) {
  Strip row = {};
  Strip operands = {};
  SB_UNROLL
  for (int block = kTileBlocks - 1; block >= 0; --block) {
    if (block > warp) continue;
    Sums solved = diagonal;
    if (block < warp) {
      Sums reached = {};
      SB_UNROLL
      for (int by = kTileBlocks - 1; by > block; --by) {
        if (by <= warp)
          simt::multiply_add<F16>(reached, operands[by],
                                  simt::load_block<true>(scratch, by, block));
      }
      solved = {};
      simt::multiply_add<F16>(solved, narrowed<F16>(reached),
                              simt::load_block<true>(scratch, block, block));
    }
    operands[block] = narrowed<F16>(solved);
    row[block] = narrowed<Format>(solved);
  }
  return row;
}

}  // namespace samebits::recurrent::chunked

// Moves tiles by threads, for the layouts and the short steps that bulk copies cannot take.
#pragma once

#include <algorithm>

#include "kernels/chunked/stage.h"

namespace samebits::recurrent::chunked {

/// Calls `visit` with the row and the column of each run of 8 that falls to this thread.
template <int kThreads, class Visit>
SB_DEVICE void for_each_run(int first_row, int end_row, Visit visit) {
  const int thread = simt::thread_index() & (kThreads - 1);
  for (int row = first_row + thread / 8; row < end_row; row += kThreads / 8)
    visit(row, thread % 8 * 8);
}

/// What lies past a step's tokens may be another row's, and NaN.
template <int kThreads>
SB_DEVICE void clear_rows(Tile& tile, int first) {
  for_each_run<kThreads>(first, kTileSize, [&](int row, int column) {
    simt::write_words<4>(&tile.at(row, column), {});
  });
}

/// The rest of the tile becomes zero.
template <int kThreads, bool kPacked>
SB_DEVICE void read_rows(Tile& tile, const Input<3>& array, simt::Corner corner, int rows) {
  constexpr int kTurns = 8 * kTileSize / kThreads;
  const int thread = simt::thread_index();
  const int column = corner.column + thread % 8 * 8;
  const int count = static_cast<int>(array.shape[2]) - column;
  std::array<Pack<8>, kTurns> runs = {};
  SB_UNROLL
  for (int turn = 0; turn < kTurns; ++turn) {
    const int row = (turn * kThreads + thread) / 8;
    if (row >= rows || count <= 0) continue;
    runs[turn] = Pack<8>::load<kPacked>(halves_at(array, corner.token + row, corner.head, column),
                                        array.strides[2], count);
  }
  SB_UNROLL
  for (int turn = 0; turn < kTurns; ++turn)
    simt::write_words(&tile.at((turn * kThreads + thread) / 8, thread % 8 * 8), runs[turn].pairs);
}

template <int kThreads, bool kPacked>
SB_DEVICE void write_rows(const Tile& tile, const Output<3>& array, simt::Corner corner, int rows) {
  for_each_run<kThreads>(0, rows, [&](int row, int column) {
    const int count = static_cast<int>(array.shape[2]) - corner.column - column;
    if (count <= 0) return;
    Pack<8>{simt::read_words<4>(&tile.at(row, column))}.store<kPacked>(
        halves_at(array, corner.token + row, corner.head, corner.column + column), array.strides[2],
        count);
  });
}

template <class Rule>
SB_DEVICE simt::Corner key_corner(const Args<Rule>& args, const Step& step, int panel) {
  return {step.token, args.heads_per_group.quotient(step.head), panel * kTileSize};
}

SB_DEVICE simt::Corner value_corner(const Step& step, int stepper = 0) {
  return {step.token, step.head, step.first_row + stepper * kSliceRows};
}

}  // namespace samebits::recurrent::chunked

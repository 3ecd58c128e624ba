// Reads a batch's metadata on the device, for every recurrent kernel.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>

#include "kernels/recurrent/kernels.h"
#include "kernels/recurrent/probes.h"
#include "kernels/simt/device.h"

namespace samebits::recurrent {

/// -1 for no slot.
SB_DEVICE int named_slot(int slot, int pad_slot) { return slot == pad_slot ? -1 : slot; }

/// From every lane: a branch that splits the warp here would slow every later shuffle.
SB_DEVICE void report(uint32_t* status, uint32_t bit) {
  if (status != nullptr) simt::atomic_or(status, bit);
}

struct Row {
  int index;
  int begin;
  int length;  ///< 0 after bad offsets.
  int read_slot;
  int write_slot;

  bool has_state;
  bool is_prefill;
  bool is_verify = false;
  bool is_live = false;
  uint16_t filler =
      0;  ///< The output of a row that is not live: zero or NaN, in both 16-bit types.
};

/// A state to be written, once `position` of the row's tokens have been seen.
struct Save {
  int position;  ///< INT_MAX after the last.
  int slot;
  int column;  ///< In the snapshot table. The final state comes after its last column.

  [[nodiscard]] SB_DEVICE bool is_snapshot(const BatchArgs& batch) const {
    return column < batch.snapshot_columns;
  }
};

/// The row's first save from `column` on.
SB_DEVICE Save next_save(const BatchArgs& batch, const Row& row, int column) {
  const int columns = batch.snapshot_columns;
  SB_UNROLL_BY(1)
  for (; column < columns; ++column) {
    const int slot = batch.snapshot_slots.at(row.index, column);
    const int position = batch.snapshot_positions.is_given()
                             ? batch.snapshot_positions.at(row.index, column)
                             : column + 1;
    if (named_slot(slot, batch.snapshot_pad_slot) < 0) continue;
    if (position < 0 || position > row.length) continue;
    SB_PROBE("recurrent.row.snapshot");
    return {position, slot, column};
  }
  if (column == columns && row.write_slot >= 0) return {row.length, row.write_slot, column};
  return {INT_MAX, -1, column};
}

SB_DEVICE bool snapshots_are_sound(const BatchArgs& batch, const Row& row) {
  int reached = 0;
  for (int column = 0; column < batch.snapshot_columns;) {
    const Save save = next_save(batch, row, column);
    if (!save.is_snapshot(batch)) break;
    if (save.slot >= batch.snapshot_pool_slots || save.position < reached) {
      SB_PROBE("recurrent.row.bad_snapshot");
      return false;
    }
    reached = save.position;
    column = save.column + 1;
  }
  return true;
}

/// Whether the row leaves all of its tokens in the conv window.
SB_DEVICE bool keeps_drafts(const BatchArgs& batch, const Row& row) {
  return batch.conv_offsets.is_given() && !row.is_prefill && row.length > 0;
}

SB_DEVICE bool is_outside(int value, int count) { return value < 0 || value >= count; }

SB_DEVICE bool conv_window_is_sound(const BatchArgs& batch, const Row& row) {
  const int room = batch.spare_conv_columns + 1;
  if (is_outside(batch.conv_slots.at_or(row.index, 0), batch.conv_pool_slots) ||
      (row.has_state && is_outside(batch.conv_offsets.at_or(row.index, 0), room)) ||
      (keeps_drafts(batch, row) && row.length > room)) {
    SB_PROBE("recurrent.row.bad_conv_window");
    return false;
  }
  return true;
}

/// Reports why a row that is not live is not, and gives it its filler.
SB_DEVICE void settle_dead_row(const BatchArgs& batch, bool has_bad_offsets, Row& row) {
  if (has_bad_offsets) {
    SB_PROBE("recurrent.row.bad_offsets");
    report(batch.status, kStatusBadOffsets);
    row.begin = row.length = 0;
  } else if (row.read_slot >= 0) {
    SB_PROBE("recurrent.row.bad_slot");
    report(batch.status, kStatusBadSlot);
    row.filler = 0x7FFF;
  } else {
    SB_PROBE("recurrent.row.inactive");
  }
}

/// A row's entries in the batch's vectors. Other loads can wait alongside theirs.
struct RowWords {
  int begin;
  int end;
  int read_slot;
  int write_slot;
  int has_state;
  int is_prefill;  ///< -1 if not given.
  int is_verify;
};

SB_DEVICE RowWords read_row(const BatchArgs& batch, int index) {
  return {simt::read_now(&batch.offsets.at(index)),
          simt::read_now(&batch.offsets.at(index + 1)),
          simt::read_now(&batch.read_slots.at(index)),
          simt::read_now(&batch.write_slots.at(index)),
          batch.has_state.at_or(index, 1),
          batch.is_prefill.at_or(index, -1),
          batch.is_verify.at_or(index, 0)};
}

SB_DEVICE Row row_from(const BatchArgs& batch, int index, const RowWords& words) {
  const auto [begin, end, given_read_slot, given_write_slot, has_state, is_prefill, is_verify] =
      words;
  const int read_slot = named_slot(given_read_slot, batch.pad_slot);
  const int write_slot = named_slot(given_write_slot, batch.pad_slot);
  const auto length = static_cast<int>(static_cast<unsigned>(end) - static_cast<unsigned>(begin));
  // Padding often keeps the slot of a request that is still live.
  const bool is_empty_in_place = length == 0 && write_slot == read_slot;
  if (is_empty_in_place && read_slot >= 0) SB_PROBE("recurrent.row.empty_in_place");
  Row row = {.index = index,
             .begin = begin,
             .length = length,
             .read_slot = read_slot,
             .write_slot = is_empty_in_place ? -1 : write_slot,
             .has_state = has_state != 0,
             .is_prefill = is_verify == 0 && (is_prefill < 0 ? length > 1 : is_prefill != 0),
             .is_verify = is_verify != 0};
  const bool has_bad_offsets = begin < 0 || end < begin || end > batch.tokens;
  row.is_live = !has_bad_offsets && read_slot >= 0 && std::max(read_slot, write_slot) < batch.slots;
  if (row.is_verify && length > batch.most_drafts) {
    SB_PROBE("recurrent.row.too_many_drafts");
    row.is_live = false;
  }
  if (batch.snapshot_columns > 0 && row.is_live) row.is_live = snapshots_are_sound(batch, row);
  if (batch.has_conv_tables && row.is_live) row.is_live = conv_window_is_sound(batch, row);
  if (!row.is_live) settle_dead_row(batch, has_bad_offsets, row);
  return row;
}

SB_DEVICE Row row_of(const BatchArgs& batch, int index) {
  return row_from(batch, index, read_row(batch, index));
}

/// Whether the row falls to the chunked scan, and not to the recurrence.
SB_DEVICE bool is_chunked(const BatchArgs& batch, const Row& row) {
  return batch.chunks_prefill && row.is_live && row.is_prefill && row.length > 0;
}

/// The last row that starts at or before `token`, if offsets ascend. The whole warp takes part.
SB_DEVICE int row_at(const BatchArgs& batch, int token) {
  int first = 0;
  for (int count = batch.rows; count > 1;) {
    if (count > simt::kWarpSize) SB_PROBE("recurrent.piece.long_search");
    const int step = (count + simt::kWarpSize - 1) / simt::kWarpSize;
    const int ahead = simt::lane() * step;
    const bool has_started = ahead < count && batch.offsets.at(first + ahead) <= token;
    const int passed = (simt::bit_width(simt::ballot(has_started) | 1) - 1) * step;
    first += passed;
    count = std::min(step, count - passed);
  }
  return first;
}

/// Up to a tile of one row's tokens, counted from the row's first.
struct Piece {
  Row row;
  int from;
  int to;
};

/// Piece r is the start of row r, so a decode needs no search. Each later piece of a row starts
/// within a tile after some multiple of the tile that lies in the row, and takes that one's number.
SB_DEVICE Piece piece_of(const BatchArgs& batch, int number, int tile) {
  const bool is_first = number < batch.rows;
  const int token = (number - batch.rows + 1) * tile;
  const Row row = row_of(batch, is_first ? number : row_at(batch, token));
  const int from = is_first ? 0 : (token - row.begin + tile - 1) / tile * tile;
  if (!is_first) {
    if (from <= 0 || from >= row.length) {
      SB_PROBE("recurrent.piece.none");
      return {};
    }
    SB_PROBE("recurrent.piece.later");
  }
  return {row, from, std::min(from + tile, row.length)};
}

}  // namespace samebits::recurrent

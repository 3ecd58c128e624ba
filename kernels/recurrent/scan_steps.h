// The recurrence itself, on tokens that are staged in shared memory.
#pragma once

#include "kernels/recurrent/scan_log.h"
#include "kernels/recurrent/scan_state.h"

namespace samebits::recurrent {

template <class Shape, class Rule>
class Steps {
 public:
  SB_DEVICE Steps(State<Shape>& state, const KeyTile<Shape>& keys, RowTile<Shape>& rows)
      : state_(state), keys_(keys), rows_(rows) {}

  /// `note(index, token, u)` hears of each update.
  template <class Note>
  SB_DEVICE void run(int from, int to, Note note) {
    SB_UNROLL_BY(1)
    for (int index = from; index < to; ++index) {
      const Token<Shape> token = token_at(index);
      note(index, token, state_.template update<Rule>(token));
      observe(query_at(index), index);
    }
  }

  /// Each token's correction waits for shuffles, with no other warp to run meanwhile. So the loop
  /// is rotated, and the last token's output and this one's decay fill the wait.
  SB_DEVICE void run_whole_tile() {
    Token<Shape> now = token_at(0);
    RowValues correction = state_.template correction_for<Rule>(now);
    state_.decay(now.gates.decay);
    // Unrolled in full, the tile outgrows the instruction cache and takes nearly twice as long.
    SB_UNROLL_BY(3)
    for (int index = 0; index < Shape::kTokens - 1; ++index) {
      const Token<Shape> next = token_at(index + 1);
      const Columns query = query_at(index);
      state_.add(correction, now.key);
      correction = state_.template correction_for<Rule>(next);
      observe(query, index);
      state_.decay(next.gates.decay);
      now = next;
    }
    state_.add(correction, now.key);
    observe(query_at(Shape::kTokens - 1), Shape::kTokens - 1);
  }

 private:
  using Columns = typename Shape::Columns;
  using RowValues = typename Shape::RowValues;

  [[nodiscard]] SB_DEVICE Columns columns_of(const float* all) const {
    Columns columns;
    SB_UNROLL
    for (int chunk = 0; chunk < Shape::kChunks; ++chunk) {
      columns[chunk] = read_floats(all + chunk * kChunkColumns + 4 * eighth_);
    }
    return columns;
  }

  [[nodiscard]] SB_DEVICE Columns query_at(int index) const {
    return columns_of(keys_.vectors[kQuery][index]);
  }

  [[nodiscard]] SB_DEVICE Token<Shape> token_at(int index) const {
    Token<Shape> token = {columns_of(keys_.vectors[kKey][index]), {}, keys_.gates[index]};
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own) {
      token.values[own] = rows_.values[index][own * kLaneGroups + first_row_];
    }
    return token;
  }

  SB_DEVICE void observe(const Columns& query, int token) {
    const RowValues shares = state_.shares_of_product(query);
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own) {
      rows_.shares[token][own * kLaneGroups + first_row_][eighth_] = shares[own];
    }
  }

  State<Shape>& state_;
  const KeyTile<Shape>& keys_;
  RowTile<Shape>& rows_;
  int eighth_ = Shape::eighth();
  int first_row_ = Shape::row_of(0);
};

/// Whether a 16-bit state is rounded once it has seen `position` of the row's tokens.
SB_DEVICE bool is_due_for_rounding(const Row& row, int position) {
  if (position == 0 || position == row.length) return false;
  if (!row.is_prefill) {
    SB_PROBE("scan.state.rounded_in_verify");
    return true;
  }
  if (position % kChunkTokens != 0) return false;
  SB_PROBE("scan.state.rounded_in_prefill");
  return true;
}

/// Takes a row through its tiles, and stops wherever the state is due to be rounded or saved.
template <class Shape, class Rule>
class Stepper {
 public:
  SB_DEVICE Stepper(const ScanArgs<Rule>& args, const Row& row, const Place& place)
      : args_(args), row_(row), state_(args, place), logbook_(args, place) {
    if constexpr (Shape::kLogged) mark_word_ = logbook_.read_mark(row);
    state_.start_load(args.tensors.pools.state, row);
    save_ = next_save(args.batch, row, 0);
  }

  SB_DEVICE void finish_load() {
    state_.finish_load();
    if (!Shape::kLogged) return;
    const Mark mark = logbook_.replay(row_.read_slot, mark_word_, state_);
    if (keeps_drafts()) mark_word_ = make_room(mark).word();
  }

  /// Through the tile that starts at the row's token `first`. It is empty for an empty row.
  SB_DEVICE void advance(int first, const KeyTile<Shape>& keys, RowTile<Shape>& rows) {
    static_assert(kChunkTokens % Shape::kTokens == 0);
    const int end = std::min(first + Shape::kTokens, row_.length);
    const bool rounds_each_token = state_.is_16_bit() && !row_.is_prefill;
    int position = first;
    do {
      const int stop = std::min({end, save_.position, rounds_each_token ? position + 1 : end});
      Steps<Shape, Rule> steps(state_, keys, rows);
      if (keeps_drafts()) {
        SB_PROBE("scan.log.drafts");
        const Mark mark = Mark::of(mark_word_);
        steps.run(position - first, stop - first,
                  [&](int index, const auto& token, const auto& correction) {
                    logbook_.append(row_.write_slot, {mark.length + first + index, mark.bank},
                                    token, correction);
                  });
      } else if (Shape::kPipelined && stop - position == Shape::kTokens) {
        SB_PROBE("scan.steps.whole_tile");
        steps.run_whole_tile();
      } else {
        steps.run(position - first, stop - first, [](const auto&... /*update*/) {});
      }
      position = stop;
      if (state_.is_16_bit() && is_due_for_rounding(row_, position)) state_.round();
      while (save_.position == position) save();
    } while (position < end);
  }

 private:
  [[nodiscard]] SB_DEVICE bool keeps_drafts() const {
    return Shape::kLogged && row_.is_verify && row_.write_slot >= 0;
  }

  /// Leaves the write slot with the state that the row starts from, and room for its drafts.
  SB_DEVICE Mark make_room(Mark mark) {
    if (row_.has_state && row_.write_slot == row_.read_slot &&
        mark.length + row_.length <= kLogEntries)
      return mark;
    SB_PROBE("scan.log.emptied_for_drafts");
    const Output<4>& pool = args_.tensors.pools.state;
    const Mark empty = {0, mark.bank ^ 1};
    state_.store(pool.data, row_.write_slot * pool.strides[0]);
    logbook_.set_mark(row_.write_slot, empty);
    return empty;
  }

  SB_DEVICE void save() {
    const StatePools& pools = args_.tensors.pools;
    const bool is_snapshot = save_.is_snapshot(args_.batch);
    if (is_snapshot || !keeps_drafts()) {
      void* pool = is_snapshot ? pools.snapshots.data : pools.state.data;
      state_.store(
          pool, save_.slot * (is_snapshot ? pools.snapshots.strides[0] : pools.state.strides[0]));
      if (Shape::kLogged && pool == pools.state.data) logbook_.set_mark(save_.slot, {});
    }
    save_ = next_save(args_.batch, row_, save_.column + 1);
  }

  const ScanArgs<Rule>& args_;
  const Row& row_;
  State<Shape> state_;
  Logbook<Shape, Rule> logbook_;
  int32_t mark_word_ = 0;
  Save save_;
};

}  // namespace samebits::recurrent

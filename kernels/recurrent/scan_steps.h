// The recurrence itself, on tokens that are staged in shared memory.
#pragma once

#include "kernels/recurrent/scan_state.h"

namespace samebits::recurrent {

template <class Shape, class Rule>
class Steps {
 public:
  SB_DEVICE Steps(State<Shape>& state, const KeyTile<Shape>& keys, RowTile<Shape>& rows,
                  int key_dim)
      : state_(state), keys_(keys), rows_(rows), key_dim_(key_dim) {}

  SB_DEVICE void run(int from, int to) {
    if constexpr (Shape::kPipelined) {
      run_overlapped(from, to);
    } else {
      SB_UNROLL_BY(1)
      for (int index = from; index < to; ++index) {
        const Token token = token_at(index);
        const RowValues correction = correction_for(token);
        decay(token);
        add(correction, token.key);
        observe(query_at(index), index);
      }
    }
  }

 private:
  using Columns = typename Shape::Columns;
  using RowValues = typename Shape::RowValues;

  struct Token {
    Columns key;
    RowValues values;
    Gates gates;
  };

  /// Each token's correction waits for shuffles, with no other warp to run meanwhile. So the loop
  /// is rotated, and the last token's output and this one's decay fill the wait.
  SB_DEVICE void run_overlapped(int from, int to) {
    Token now = token_at(from);
    RowValues correction = correction_for(now);
    decay(now);
    SB_UNROLL_BY(2)
    for (int index = from; index < to - 1; ++index) {
      const Token next = token_at(index + 1);
      const Columns query = query_at(index);
      add(correction, now.key);
      correction = correction_for(next);
      observe(query, index);
      decay(next);
      now = next;
    }
    add(correction, now.key);
    observe(query_at(to - 1), to - 1);
  }

  static SB_DEVICE Columns columns_of(const float* all) {
    Columns columns;
    SB_UNROLL
    for (int chunk = 0; chunk < Shape::kChunks; ++chunk) {
      columns[chunk] = read_floats(all + Shape::first_column(chunk));
    }
    return columns;
  }

  [[nodiscard]] SB_DEVICE Columns query_at(int index) const {
    return columns_of(keys_.vectors[kQuery][index]);
  }

  [[nodiscard]] SB_DEVICE Token token_at(int index) const {
    Token token = {columns_of(keys_.vectors[kKey][index]), {}, keys_.gates[index]};
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own) {
      token.values[own] = rows_.values[index][Shape::row_of(own)];
    }
    return token;
  }

  [[nodiscard]] SB_DEVICE RowValues shares_of_product(const Columns& vector) const {
    RowValues shares;
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own) {
      shares[own] = share_of_dot<Shape>(state_.rows[own], vector, key_dim_);
    }
    return shares;
  }

  /// u, from the state before its decay.
  [[nodiscard]] SB_DEVICE RowValues correction_for(const Token& token) const {
    RowValues correction = token.values;
    if constexpr (Rule::kPredicts) {
      const RowValues predicted = sum_over_lanes(shares_of_product(token.key), kRowLanes);
      SB_UNROLL
      for (int own = 0; own < Shape::kThreadRows; ++own) {
        correction[own] = fmaf(-token.gates.decay, predicted[own], correction[own]);
      }
    }
    SB_UNROLL
    for (float& value : correction) value *= token.gates.gain;
    return correction;
  }

  template <class Visit>
  SB_DEVICE void for_each_element(Visit visit) {
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own) {
      SB_UNROLL
      for (int column = 0; column < 4 * Shape::kChunks; ++column) {
        visit(state_.rows[own][column / 4][column % 4], own, column);
      }
    }
  }

  SB_DEVICE void decay(const Token& token) {
    for_each_element([&](float& element, int, int) { element *= token.gates.decay; });
  }

  SB_DEVICE void add(const RowValues& correction, const Columns& key) {
    for_each_element([&](float& element, int own, int column) {
      element = fmaf(correction[own], key[column / 4][column % 4], element);
    });
  }

  SB_DEVICE void observe(const Columns& query, int token) {
    const RowValues shares = shares_of_product(query);
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own) {
      rows_.shares[token][Shape::row_of(own)][simt::lane() % kRowLanes] = shares[own];
    }
  }

  State<Shape>& state_;
  const KeyTile<Shape>& keys_;
  RowTile<Shape>& rows_;
  int key_dim_;
};

/// Takes a row through its tiles, and stops wherever the state is due to be rounded or saved.
template <class Shape, class Rule>
class Stepper {
 public:
  SB_DEVICE Stepper(const ScanArgs<Rule>& args, const Row& row, const Place& place)
      : args_(args), row_(row), state_(args, place) {
    state_.start_load(args.tensors.pools.state, row);
    save_ = next_save(args.batch, row, 0);
  }

  SB_DEVICE void finish_load() { state_.finish_load(); }

  /// Through the tile that starts at the row's token `first`. It is empty for an empty row.
  SB_DEVICE void advance(int first, const KeyTile<Shape>& keys, RowTile<Shape>& rows) {
    static_assert(kPrefillRoundingPeriod % Shape::kTokens == 0);
    const int end = std::min(first + Shape::kTokens, row_.length);
    const bool rounds_each_token = state_.is_16_bit() && !row_.is_prefill;
    int position = first;
    do {
      const int stop = std::min({end, save_.position, rounds_each_token ? position + 1 : end});
      if (stop > position) {
        Steps<Shape, Rule>(state_, keys, rows, args_.key_dim).run(position - first, stop - first);
      }
      position = stop;
      if (is_due_for_rounding(position)) state_.round();
      while (save_.position == position) save();
    } while (position < end);
  }

 private:
  [[nodiscard]] SB_DEVICE bool is_due_for_rounding(int position) const {
    if (!state_.is_16_bit() || position == 0 || position == row_.length) return false;
    if (!row_.is_prefill) {
      SB_PROBE("scan.state.rounded_in_verify");
      return true;
    }
    if (position % kPrefillRoundingPeriod != 0) return false;
    SB_PROBE("scan.state.rounded_in_prefill");
    return true;
  }

  SB_DEVICE void save() {
    const auto& [state, snapshots] = args_.tensors.pools;
    const bool is_snapshot = save_.is_snapshot(args_.batch);
    state_.store(is_snapshot ? snapshots.data : state.data,
                 save_.slot * (is_snapshot ? snapshots.strides[0] : state.strides[0]));
    save_ = next_save(args_.batch, row_, save_.column + 1);
  }

  const ScanArgs<Rule>& args_;
  const Row& row_;
  State<Shape> state_;
  Save save_;
};

}  // namespace samebits::recurrent

// Brings a tile of tokens into shared memory, ready for the recurrence, and takes its outputs away.
#pragma once

#include <algorithm>

#include "kernels/recurrent/batch.h"
#include "kernels/recurrent/scan_tokens.h"

namespace samebits::recurrent {

/// One thread's share of that work. Keys, queries and gates go to different warps, so that the
/// three long chains of a decode run side by side. Each warp stages the values of its own rows.
template <class Shape, class Rule>
class Stager {
 public:
  /// Raw bits, whose loads may still be in flight.
  struct Fetched {
    std::array<RawColumns<Shape>, Shape::kGroupVectors> vectors;
    typename Rule::TokenBits gates;
    std::array<uint32_t, Shape::kLaneItems> values;
    std::array<uint32_t, Shape::kLaneItems> z;
  };

  SB_DEVICE Stager(const ScanArgs<Rule>& args, const Row& row, const Place& place, int warp,
                   int warps)
      : args_(args),
        row_(row),
        place_(place),
        warp_(warp),
        stages_gates_(warp == warps - 1),
        own_row_(simt::lane() % Shape::kWarpRows),
        head_bits_(fetch_all(args.rule.of_head(place.head))) {}

  /// Of the tile that starts at the row's token `first`.
  [[nodiscard]] SB_DEVICE Fetched fetch(int first) const {
    Fetched fetched = {};
    if (stages_keys(first)) fetch_keys(token_or_last(first + key_token()), fetched);
    if (stages_gates_) {
      const int token = token_or_last(first + simt::lane() % Shape::kTokens);
      fetched.gates = fetch_all(args_.rule.of_token(token, place_.head));
    }
    const ScanTensors& tensors = args_.tensors;
    for_each_item(first, [&](int item, int /*in_tile*/, int token) {
      fetched.values[item] = *halves_at(tensors.value, token, place_.head, value_index());
      if (has_z()) fetched.z[item] = *halves_at(tensors.z, token, place_.head, value_index());
    });
    return fetched;
  }

  SB_DEVICE void stage(int first, const Fetched& fetched, KeyTile<Shape>& keys,
                       RowTile<Shape>& rows) const {
    if (stages_keys(first)) stage_keys(fetched, keys);
    if (stages_gates_ && simt::lane() < Shape::kTokens) {
      keys.gates[simt::lane()] = args_.rule.gates(head_bits_, fetched.gates);
    }
    SB_UNROLL
    for (int item = 0; item < Shape::kLaneItems; ++item) {
      rows.values[item_token(item)][own_row_] = widen(fetched.values[item], dtype());
      if (has_z()) rows.z[item_token(item)][own_row_] = fetched.z[item];
    }
  }

  SB_DEVICE void write_outputs(int first, const RowTile<Shape>& rows) const {
    for_each_item(first, [&](int /*item*/, int in_tile, int token) {
      const float* shares = rows.shares[in_tile][own_row_];
      const float product = sum_of(read_floats(shares)) + sum_of(read_floats(shares + 4));
      *halves_at(args_.tensors.out, token, place_.head, value_index()) =
          output_of(args_, head_bits_, product, rows.values[in_tile][own_row_],
                    has_z() ? rows.z[in_tile][own_row_] : 0);
    });
  }

  /// For a row that is not live.
  SB_DEVICE void fill_outputs(int first) const {
    for_each_item(first, [&](int /*item*/, int /*in_tile*/, int token) {
      *halves_at(args_.tensors.out, token, place_.head, value_index()) = row_.filler;
    });
  }

 private:
  using Columns = typename Shape::Columns;

  [[nodiscard]] SB_DEVICE DType dtype() const { return args_.tensors.value.dtype; }
  [[nodiscard]] SB_DEVICE bool has_z() const { return recurrent::has_z(args_); }
  [[nodiscard]] SB_DEVICE int value_index() const { return place_.first_row + own_row_; }
  [[nodiscard]] SB_DEVICE int key_token() const {
    return warp_ % Shape::kKeyWarps * kLaneGroups + simt::lane() / kRowLanes;
  }
  [[nodiscard]] SB_DEVICE bool stages_keys(int first) const {
    return vector_of(0) <= kQuery && first + warp_ % Shape::kKeyWarps * kLaneGroups < row_.length;
  }
  [[nodiscard]] SB_DEVICE int vector_of(int own) const {
    return Shape::kGroupVectors == 2 ? own : warp_ / Shape::kKeyWarps;
  }
  /// Lanes past the row's end repeat its last token, and never see a neighbour's.
  [[nodiscard]] SB_DEVICE int token_or_last(int position) const {
    return row_.begin + std::min(position, row_.length - 1);
  }
  static SB_DEVICE int item_token(int item) {
    return (item * simt::kWarpSize + simt::lane()) / Shape::kWarpRows;
  }

  template <class Visit>
  SB_DEVICE void for_each_item(int first, Visit visit) const {
    SB_UNROLL
    for (int item = 0; item < Shape::kLaneItems; ++item) {
      const int position = first + item_token(item);
      if (position < row_.length && value_index() < args_.value_dim) {
        visit(item, item_token(item), row_.begin + position);
      }
    }
  }

  SB_DEVICE void fetch_keys(int token, Fetched& fetched) const {
    SB_UNROLL
    for (int own = 0; own < Shape::kGroupVectors; ++own) {
      const Input<3>& array = vector_of(own) == kKey ? args_.tensors.key : args_.tensors.query;
      const uint16_t* first = halves_at(array, token, place_.group, first_column(0));
      if (args_.keys_are_packed) {
        SB_PROBE("scan.keys.packed");
        fetched.vectors[own] = fetch_columns<Shape, true>(first, 1, args_.key_dim);
      } else {
        SB_PROBE("scan.keys.scalar");
        fetched.vectors[own] = fetch_columns<Shape, false>(first, array.strides[2], args_.key_dim);
      }
    }
  }

  SB_DEVICE void stage_keys(const Fetched& fetched, KeyTile<Shape>& keys) const {
    SB_UNROLL
    for (int own = 0; own < Shape::kGroupVectors; ++own) {
      Columns columns = widened<Shape>(fetched.vectors[own], dtype());
      args_.rule.template prepare<Shape>(columns, vector_of(own), args_.key_dim);
      float* staged = keys.vectors[vector_of(own)][key_token()];
      SB_UNROLL
      for (int chunk = 0; chunk < Shape::kChunks; ++chunk) {
        write_floats(staged + first_column(chunk), columns[chunk]);
      }
    }
  }

  const ScanArgs<Rule>& args_;
  const Row& row_;
  const Place& place_;
  int warp_;
  bool stages_gates_;
  int own_row_;
  typename Rule::HeadBits head_bits_;
};

}  // namespace samebits::recurrent

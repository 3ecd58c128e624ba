// A row of one token. Its time is all latency, so each warp prepares the token for itself, with no
// shared memory and no barrier.
#pragma once

#include <algorithm>

#include "kernels/recurrent/scan_state.h"
#include "kernels/recurrent/scan_tokens.h"

namespace samebits::recurrent {

/// Starts a warp's rows on their way to L2. Earlier work may yet change the row or its state, which
/// wastes the prefetch and does no harm.
template <class Shape, class Rule>
SB_DEVICE void prefetch_state(const ScanArgs<Rule>& args, const Place& place) {
  constexpr int kLineBytes = 128;
  const Output<4>& pool = args.tensors.pools.state;
  simt::prefetch(&args.batch.offsets.at(place.row));
  const int slot = simt::peek(&args.batch.read_slots.at(place.row));
  if (is_outside(slot, args.batch.slots)) return;
  const int64_t first =
      slot * pool.strides[0] + (place.head * args.value_dim + place.first_row) * args.key_dim;
  const int rows = std::min(args.value_dim - place.first_row, int{Shape::kWarpRows});
  SB_UNROLL_BY(1)
  for (int byte = simt::lane() * kLineBytes; byte < rows * args.key_dim * size_of(pool.dtype);
       byte += simt::kWarpSize * kLineBytes) {
    simt::prefetch(static_cast<std::byte*>(pool.data) + first * size_of(pool.dtype) + byte);
  }
}

template <size_t kCount>
SB_DEVICE float pick(const Floats<kCount>& values, int index) {
  float picked = values[0];
  SB_UNROLL
  for (int other = 1; other < static_cast<int>(kCount); ++other)
    picked = index == other ? values[other] : picked;
  return picked;
}

template <class Shape, class Rule>
SB_DEVICE void decode_at_once(const ScanArgs<Rule>& args, const Row& row, const Place& place) {
  SB_PROBE("scan.steps.decode");
  const ScanTensors& tensors = args.tensors;
  const DType dtype = tensors.value.dtype;
  // A row past the head's last repeats that one's value, and is never written.
  const auto value_index = [&](int own) { return place.first_row + Shape::row_of(own); };
  const auto fetch_half = [&](const Input<3>& array, int own) -> uint32_t {
    return *halves_at(array, row.begin, place.head, std::min(value_index(own), args.value_dim - 1));
  };
  // The first lanes of a row each write one of the thread's rows.
  const int written = Shape::eighth();

  const auto raw_key =
      fetch_columns<Shape, true>(tensors.key, row.begin, place.group, args.key_dim);
  const auto raw_query =
      fetch_columns<Shape, true>(tensors.query, row.begin, place.group, args.key_dim);
  const auto head = args.rule.fetch_head(place.head);
  const auto raw_gates = args.rule.fetch_token(row.begin, place.head);
  std::array<uint32_t, Shape::kThreadRows> raw_values;
  SB_UNROLL
  for (int own = 0; own < Shape::kThreadRows; ++own)
    raw_values[own] = fetch_half(tensors.value, own);
  const uint32_t z = has_z(args) ? fetch_half(tensors.z, written) : 0;
  State<Shape> state(args, place);
  state.start_load(tensors.pools.state, row);

  Token<Shape> token = {widened<Shape>(raw_key, dtype), {}, {}};
  typename Shape::Columns query = widened<Shape>(raw_query, dtype);
  token.gates = args.rule.gates(head, raw_gates);
  args.rule.template prepare<Shape>(token.key, kKey, args.key_dim);
  args.rule.template prepare<Shape>(query, kQuery, args.key_dim);
  SB_UNROLL
  for (int own = 0; own < Shape::kThreadRows; ++own)
    token.values[own] = widen(raw_values[own], dtype);

  state.finish_load();
  state.template update<Rule>(token);
  if (row.write_slot >= 0)
    state.store(tensors.pools.state.data, row.write_slot * tensors.pools.state.strides[0]);
  const float product = pick(state.product(query), written);
  if (written < Shape::kThreadRows && value_index(written) < args.value_dim) {
    *halves_at(tensors.out, row.begin, place.head, value_index(written)) =
        output_of(args, head, product, pick(token.values, written), z);
  }
}

}  // namespace samebits::recurrent

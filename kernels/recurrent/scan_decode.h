// A row of one token. Its time is all latency, so each warp prepares the token for itself, with no
// shared memory and no barrier, and works out its addresses while the kernel before still runs.
#pragma once

#include <algorithm>

#include "kernels/recurrent/scan_log.h"
#include "kernels/recurrent/scan_state.h"
#include "kernels/recurrent/scan_tokens.h"

namespace samebits::recurrent {

template <size_t kCount>
SB_DEVICE float pick(const Floats<kCount>& values, int index) {
  float picked = values[0];
  SB_UNROLL
  for (int other = 1; other < static_cast<int>(kCount); ++other)
    picked = index == other ? values[other] : picked;
  return picked;
}

/// Its steps are `locate`, `start_loads` and `finish`. The first two may be done over.
template <class Shape, class Rule>
class Decoder {
 public:
  SB_DEVICE Decoder(const ScanArgs<Rule>& args, const Place& place)
      : args_(args), place_(place), state_(args, place), head_at_(args.rule.of_head(place.head)) {
    for (Element& element : head_at_) simt::settle(element.address);
  }

  SB_DEVICE void locate(int token) {
    const ScanTensors& tensors = args_.tensors;
    key_at_ = halves_at(tensors.key, token, place_.group) + first_column(0);
    query_at_ = halves_at(tensors.query, token, place_.group) + first_column(0);
    gates_at_ = args_.rule.of_token(token, place_.head);
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own) {
      values_at_[own] = halves_at(tensors.value, token, place_.head, value_index(own));
      simt::settle(values_at_[own]);
    }
    if (has_z(args_)) z_at_ = halves_at(tensors.z, token, place_.head, value_index(written()));
    out_at_ = halves_at(tensors.out, token, place_.head, value_index(written()));
    simt::settle(key_at_);
    simt::settle(query_at_);
    simt::settle(out_at_);
    for (Element& element : gates_at_) simt::settle(element.address);
  }

  SB_DEVICE void start_loads(const Row& row) {
    if constexpr (Shape::kLogged) mark_word_ = Logbook<Shape, Rule>(args_, place_).read_mark(row);
    key_ = fetch_columns<Shape, true>(key_at_, 1, args_.key_dim);
    query_ = fetch_columns<Shape, true>(query_at_, 1, args_.key_dim);
    head_ = fetch_all(head_at_);
    gates_ = fetch_all(gates_at_);
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own) values_[own] = *values_at_[own];
    z_ = has_z(args_) ? *z_at_ : 0;
    state_.start_load(args_.tensors.pools.state, row);
  }

  SB_DEVICE void finish(const Row& row) {
    const Logbook<Shape, Rule> logbook(args_, place_);
    Mark mark;
    if constexpr (Shape::kLogged) mark = logbook.replay(row.read_slot, mark_word_, state_);
    const DType dtype = args_.tensors.value.dtype;
    Token<Shape> token = {widened<Shape>(key_, dtype), {}, {}};
    typename Shape::Columns query = widened<Shape>(query_, dtype);
    token.gates = args_.rule.gates(head_, gates_);
    args_.rule.template prepare<Shape>(token.key, kKey, args_.key_dim);
    args_.rule.template prepare<Shape>(query, kQuery, args_.key_dim);
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own)
      token.values[own] = widen(values_[own], dtype);

    state_.finish_load();
    const auto correction = state_.template update<Rule>(token);
    const Output<4>& pool = args_.tensors.pools.state;
    if (Shape::kLogged && args_.defers && row.has_state && row.write_slot == row.read_slot &&
        mark.length < kLogEntries) {
      SB_PROBE("scan.log.deferred");
      logbook.append(row.write_slot, mark, token, correction);
      logbook.set_mark(row.write_slot, {mark.length + 1, mark.bank});
    } else if (row.write_slot >= 0) {
      if (mark.length == kLogEntries) SB_PROBE("scan.log.full");
      state_.store(pool.data, row.write_slot * pool.strides[0]);
      if constexpr (Shape::kLogged) logbook.set_mark(row.write_slot, {});
    }
    const float product = pick(state_.product(query), written());
    if (written() < Shape::kThreadRows &&
        place_.first_row + Shape::row_of(written()) < args_.value_dim) {
      *out_at_ = output_of(args_, head_, product, pick(token.values, written()), z_);
    }
  }

 private:
  /// The first lanes of a row each write one of the thread's rows.
  static SB_DEVICE int written() { return Shape::eighth(); }
  /// A row past the head's last repeats that one's value, and is never written.
  [[nodiscard]] SB_DEVICE int value_index(int own) const {
    return std::min(place_.first_row + Shape::row_of(own), args_.value_dim - 1);
  }

  const ScanArgs<Rule>& args_;
  const Place& place_;
  State<Shape> state_;

  std::array<Element, Rule::kHeadScalars> head_at_;
  std::array<Element, Rule::kTokenScalars> gates_at_;
  const uint16_t* key_at_;
  const uint16_t* query_at_;
  std::array<const uint16_t*, Shape::kThreadRows> values_at_;
  const uint16_t* z_at_ = nullptr;
  uint16_t* out_at_;

  typename Rule::HeadBits head_;
  typename Rule::TokenBits gates_;
  RawColumns<Shape> key_;
  RawColumns<Shape> query_;
  std::array<uint32_t, Shape::kThreadRows> values_;
  uint32_t z_;
  int32_t mark_word_ = 0;
};

/// The row as it stands before earlier work is done, which may yet change it. It counts as live if
/// it looks like a decode whose loads would be in bounds.
SB_DEVICE Row guess_decode(const BatchArgs& batch, int index) {
  const int begin = simt::peek(&batch.offsets.at(index));
  const int end = simt::peek(&batch.offsets.at(index + 1));
  const int slot = named_slot(simt::peek(&batch.read_slots.at(index)), batch.pad_slot);
  const bool is_in_bounds = !is_outside(begin, batch.tokens) && !is_outside(slot, batch.slots);
  return {.index = index,
          .begin = begin,
          .length = 1,
          .read_slot = slot,
          .write_slot = -1,
          .has_state = true,
          .is_prefill = false,
          .is_live = is_in_bounds && end == begin + 1};
}

/// Starts a warp's rows on their way to L2.
template <class Shape, class Rule>
SB_DEVICE void prefetch_state(const ScanArgs<Rule>& args, const Place& place, int slot) {
  const int most_rows = Shape::kWarpRows >> (simt::cluster_index() < args.first_wave ? 1 : 0);
  prefetch_rows(args.tensors.pools.state, slot, place.head * args.value_dim + place.first_row,
                std::min(args.value_dim - place.first_row, most_rows));
}

/// Waits for earlier work. If the row then needs no staging, does what it needs and says so.
template <class Shape, class Rule>
SB_DEVICE bool await_and_decode(const ScanArgs<Rule>& args, const Place& place) {
  if (!args.decodes_at_once) {
    simt::begin_beside(args.batch.follows);
    return false;
  }
  const Row guess = guess_decode(args.batch, place.row);
  if (guess.is_live) prefetch_state<Shape>(args, place, guess.read_slot);
  Decoder<Shape, Rule> decoder(args, place);
  if (guess.is_live) decoder.locate(guess.begin);
  simt::begin_beside(args.batch.follows);

  // The row's own loads wait alongside those that rest on the guess.
  const RowWords words = read_row(args.batch, place.row);
  if (guess.is_live) decoder.start_loads(guess);
  const Row row = row_from(args.batch, place.row, words);
  if (is_chunked(args.batch, row)) return true;
  if (!row.is_live || row.length != 1 || (Shape::kLogged && row.is_verify)) return false;
  SB_PROBE("scan.steps.decode");
  if (!guess.is_live || guess.begin != row.begin || guess.read_slot != row.read_slot ||
      !row.has_state) {
    SB_PROBE("scan.decode.guessed_wrong");
    decoder.locate(row.begin);
    decoder.start_loads(row);
  }
  decoder.finish(row);
  return true;
}

}  // namespace samebits::recurrent

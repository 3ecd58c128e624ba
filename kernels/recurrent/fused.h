// A whole layer in one kernel, for a few decodes. Its time is all latency.
//
// A cluster takes one key group of one row, so it holds every reader of a conv window and every
// part of a norm. In each block, helpers convolve and hand the token to the warps that hold the
// state. Those post their outputs to the first block, whose helpers norm them.
#pragma once

#include "kernels/recurrent/conv_channels.h"
#include "kernels/recurrent/norm_channels.h"
#include "kernels/recurrent/scan.h"
#include "kernels/simt/bulk.h"

namespace samebits::recurrent::fused {

static_assert(kFusedHelpers == simt::kGroupThreads && kFewWarpRows == norm::kChannels);

template <class Rule>
struct Args {
  ScanArgs<Rule> scan;
  conv::Tensors conv;
  norm::Tensors norm;
  Divisor groups;
  Divisor head_warps;
  int group_warps;
  int group_norms;
  /// Where each starts among the conv's channels.
  int keys_at;
  int queries_at;
  int values_at;
};

struct alignas(16) Shared {
  simt::Words<4> outputs[kFusedHelpers];  ///< By warp of the cluster.
  /// The conv's outputs: the key, the query, and the block's values.
  uint16_t token[kFusedHelpers * conv::kChannels];
  float sums[simt::kGroupWarps];
  simt::Signal outputs_posted;
  simt::Signal windows_read;

  static SB_DEVICE Shared& of_block() { return *reinterpret_cast<Shared*>(simt::shared_memory()); }
};

/// A thread's place in the batch and in its cluster.
struct Seat {
  int row;
  int group;
  int rank;
  int first_warp;  ///< The block's, among those of the cluster that hold state.
};

/// Every thread of a live row goes through this. `step` holds one block barrier.
template <class Step>
SB_DEVICE void for_each_token(const Row& row, Step step) {
  SB_UNROLL_BY(1)
  for (int position = 0; position < row.length; ++position) {
    if (position > 0) {
      SB_PROBE("layer.fused.later_token");
      simt::sync_cluster();  // The last token may still be in use.
    }
    step(position);
  }
}

/// Waits for earlier work, and for the cluster's signals to be set up.
SB_DEVICE Row await_row(const BatchArgs& batch, int index) {
  simt::cluster_wait();
  simt::await_earlier_work();
  return row_of(batch, index);
}

/// A warp with eight rows of one head's state.
template <class Format, class Shape, class Rule>
class Holder {
 public:
  SB_DEVICE Holder(const Args<Rule>& args, const Seat& seat, int warp)
      : args_(args.scan),
        warp_(warp),
        in_cluster_(seat.first_warp + warp),
        has_rows_(in_cluster_ < args.group_warps),
        place_(place_of(args, seat)),
        state_(args.scan, place_) {}

  SB_DEVICE void prefetch(const Row& guess) const {
    for (const Element& element : args_.rule.of_head(place_.head)) element.prefetch();
    if (!guess.is_live || !has_rows_) return;
    prefetch_state<Shape>(args_, place_, guess.read_slot);
    for (const Element& element : args_.rule.of_token(guess.begin, place_.head)) element.prefetch();
  }

  SB_DEVICE void run(const Row& row) {
    const Output<4>& pool = args_.tensors.pools.state;
    const Logbook<Shape, Rule> logbook(args_, place_, sizeof(Shared));
    const int32_t mark_word = Shape::kLogged ? logbook.read_mark(row) : 0;
    const auto head = fetch_all(args_.rule.of_head(place_.head));
    state_.start_load(pool, row);
    state_.finish_load();
    if constexpr (Shape::kLogged) logbook.replay(row.read_slot, mark_word, state_);
    for_each_token(row, [&](int position) {
      step(head, row.begin + position);
      if (state_.is_16_bit() && is_due_for_rounding(row, position + 1)) state_.round();
    });
    if (row.write_slot < 0) return;
    state_.store(pool.data, row.write_slot * pool.strides[0]);
    if constexpr (Shape::kLogged) logbook.set_mark(row.write_slot, {});
  }

 private:
  /// A warp with no rows lies past the end of the group's first head.
  [[nodiscard]] SB_DEVICE Place place_of(const Args<Rule>& args, const Seat& seat) const {
    const int first_head = seat.group * args_.heads_per_group.value();
    if (!has_rows_) return {seat.row, first_head, seat.group, args_.value_dim};
    return {seat.row, first_head + args.head_warps.quotient(in_cluster_), seat.group,
            args.head_warps.remainder(in_cluster_) * kFewWarpRows};
  }

  [[nodiscard]] SB_DEVICE typename Shape::Columns vector_at(int vector) const {
    const uint16_t* first = Shared::of_block().token + vector * Shape::kColumns + first_column(0);
    auto columns = widened<Shape>(fetch_columns<Shape, true>(first, 1, Shape::kColumns),
                                  std::is_same_v<Format, BF16> ? DType::kBF16 : DType::kF16);
    args_.rule.template prepare<Shape>(columns, vector, Shape::kColumns);
    return columns;
  }

  SB_DEVICE void step(const typename Rule::HeadBits& head, int token_index) {
    Shared& shared = Shared::of_block();
    Token<Shape> token;
    token.gates = args_.rule.gates(head, fetch_all(args_.rule.of_token(token_index, place_.head)));
    simt::sync_block();
    if (!has_rows_) return;
    token.key = vector_at(kKey);
    const auto query = vector_at(kQuery);
    const uint16_t* values = shared.token + 2 * Shape::kColumns + warp_ * kFewWarpRows;
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own)
      token.values[own] = Format::widen(values[Shape::row_of(own)]);
    state_.template update<Rule>(token);
    const auto products = state_.product(query);
    const uint32_t pair =
        Format::narrow_pair(args_.rule.output(head, products[0], token.values[0]),
                            args_.rule.output(head, products[1], token.values[1]));
    const simt::Words<4> outputs = in_row_order(pair);
    if (simt::lane() == 0)
      simt::post(&shared.outputs[in_cluster_], outputs, shared.outputs_posted, 0);
  }

  /// Lane group g has the outputs of rows g and g + 4.
  static SB_DEVICE simt::Words<4> in_row_order(uint32_t pair) {
    simt::Words<4> outputs;
    SB_UNROLL
    for (int half = 0; half < 2; ++half) {
      const uint32_t even = simt::shuffle(pair, 2 * half * kRowLanes);
      const uint32_t odd = simt::shuffle(pair, (2 * half + 1) * kRowLanes);
      outputs.word[half] = (even & 0xFFFF) | odd << 16;
      outputs.word[2 + half] = even >> 16 | (odd & 0xFFFF0000);
    }
    return outputs;
  }

  const ScanArgs<Rule>& args_;
  int warp_;
  int in_cluster_;
  bool has_rows_;
  Place place_;
  State<Shape> state_;
};

template <class Format, class Rule>
class Helper {
  using Conv = conv::Channels<Format, kFusedConvWidth, true>;
  using NormPack = Pack<norm::kChannels>;

 public:
  SB_DEVICE Helper(const Args<Rule>& args, const Seat& seat, int thread)
      : args_(args),
        thread_(thread),
        rank_(seat.rank),
        channel_(first_channel(seat)),
        own_(norm::Channels<true>::of(args.norm, thread, seat.group * args.group_norms,
                                      rank_ == 0 ? (seat.group + 1) * args.group_norms : 0)),
        warp_normed_(
            ((own_.group - seat.group * args.group_norms) * static_cast<int>(args.norm.x.shape[2]) +
             own_.first) /
            kFewWarpRows) {}

  SB_DEVICE void prefetch(const Row& guess) const {
    if (convolves()) conv_of(guess).prefetch();
    if (own_.count <= 0) return;
    const Input<1>& weight = args_.norm.norm.weight;
    simt::prefetch(static_cast<const std::byte*>(weight.data) +
                   own_.first_weight(args_.norm) * size_of(weight.dtype));
    if (guess.is_live) simt::prefetch(halves_at(args_.norm.z, guess.begin, own_.group, own_.first));
  }

  SB_DEVICE void fill(const Row& row) const {
    SB_PROBE("layer.fused.dead_row");
    for (int position = 0; position < row.length; ++position)
      own_.store(args_.norm.out, row.begin + position, NormPack::filled(row.filler));
  }

  SB_DEVICE void run(const Row& row) const {
    const Conv conv = conv_of(row);
    if (row.length == 0 && saves()) {
      SB_PROBE("layer.fused.empty_row");
      conv.save_windows(conv.stored_window());
    }
    for_each_token(row, [&](int position) {
      typename Conv::Window stored = {};
      if (convolves()) {
        const auto [outputs, window] = conv.convolve_one(position);
        simt::write_words(Shared::of_block().token + thread_ * conv::kChannels, outputs.pairs);
        stored = window;
      }
      simt::sync_block();
      if (position + 1 == row.length) {
        await_readers();
        if (saves()) conv.save_windows(stored);
      }
      if (rank_ == 0) norm_outputs(row.begin + position, position);
    });
  }

 private:
  /// Of the conv's, or -1 for none.
  [[nodiscard]] SB_DEVICE int first_channel(const Seat& seat) const {
    const int key_dim = args_.scan.key_dim;
    const int column = thread_ * conv::kChannels;
    if (column < key_dim) return args_.keys_at + seat.group * key_dim + column;
    if (column < 2 * key_dim) return args_.queries_at + (seat.group - 1) * key_dim + column;
    const int value = seat.first_warp * kFewWarpRows + column - 2 * key_dim;
    if (value >= std::min(seat.first_warp + args_.scan.warps, args_.group_warps) * kFewWarpRows)
      return -1;
    return args_.values_at + seat.group * args_.group_warps * kFewWarpRows + value;
  }

  [[nodiscard]] SB_DEVICE bool convolves() const { return channel_ >= 0; }
  [[nodiscard]] SB_DEVICE Conv conv_of(const Row& row) const {
    return {args_.conv, args_.scan.batch, row, std::max(channel_, 0)};
  }

  /// Every block reads the windows of the key and the query. The last replaces them, while the
  /// first is busy with the norm.
  static SB_DEVICE int saving_rank() { return simt::cluster_blocks() - 1; }
  [[nodiscard]] SB_DEVICE bool saves() const {
    return convolves() &&
           (thread_ * conv::kChannels >= 2 * args_.scan.key_dim || rank_ == saving_rank());
  }
  SB_DEVICE void await_readers() const {
    simt::Signal& signal = Shared::of_block().windows_read;
    if (thread_ == 0) simt::arrive_at(signal, saving_rank());
    if (rank_ == saving_rank()) simt::await(signal, 0);
  }

  SB_DEVICE void norm_outputs(int token, int round) const {
    Shared& shared = Shared::of_block();
    const norm::Tensors& tensors = args_.norm;
    if (thread_ == 0) simt::arrive(shared.outputs_posted, args_.group_warps * sizeof(NormPack));
    const NormPack z = own_.load(tensors.z, token);
    const norm::Values weights = own_.weights(tensors);
    const norm::Values gates = norm::gates_of(z.widened<Format>());

    simt::await(shared.outputs_posted, round);
    const NormPack posted = {own_.count > 0 ? shared.outputs[warp_normed_] : simt::Words<4>{}};
    norm::Values values = posted.widened<Format>();
    if (tensors.norm.gate_first) values = norm::times(values, gates);
    values = norm::normed(tensors, values, weights, [&](float squares) {
      return norm::sum_over_team(squares, tensors.team, shared.sums, thread_ / simt::kWarpSize,
                                 [] { simt::sync_group(); });
    });
    if (!tensors.norm.gate_first) values = norm::times(values, gates);
    own_.store(tensors.out, token, NormPack::narrowed<Format>(values));
  }

  const Args<Rule>& args_;
  int thread_;
  int rank_;
  int channel_;
  norm::Channels<true> own_;
  int warp_normed_;  ///< Of the cluster: the one whose outputs are `own_`.
};

template <class Format, class Shape, class Rule>
SB_DEVICE void run_layer(const Args<Rule>& args) {
  const BatchArgs& batch = args.scan.batch;
  if (simt::thread_index() == 0) {
    simt::init(Shared::of_block().outputs_posted, 1);
    simt::init(Shared::of_block().windows_read, simt::cluster_blocks());
  }
  simt::cluster_arrive_relaxed();
  const int cluster = simt::cluster_index();
  const Seat seat = {args.groups.quotient(cluster), args.groups.remainder(cluster),
                     simt::cluster_rank(), simt::cluster_rank() * args.scan.warps};
  const Row guess = guess_decode(batch, seat.row);
  // From a shuffle, so that the compiler knows that a branch on it keeps warps together.
  const auto warp = static_cast<int>(simt::shuffle(simt::warp(), 0));
  if (warp < args.scan.warps) {
    Holder<Format, Shape, Rule> holder(args, seat, warp);
    holder.prefetch(guess);
    const Row row = await_row(batch, seat.row);
    if (row.is_live) holder.run(row);
    return;
  }
  const Helper<Format, Rule> helper(args, seat, simt::thread_index() % kFusedHelpers);
  helper.prefetch(guess);
  const Row row = await_row(batch, seat.row);
  if (row.is_live) {
    helper.run(row);
  } else {
    helper.fill(row);
  }
}

}  // namespace samebits::recurrent::fused

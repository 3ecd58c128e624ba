// A thread's share of a conv: a few channels of one row.
#pragma once

#include <array>
#include <utility>

#include "kernels/recurrent/batch.h"
#include "kernels/recurrent/conv_blocks.h"
#include "numerics/functions.h"

namespace samebits::recurrent::conv {

inline constexpr int kBatchTokens = 4;  ///< One batch loads while the one before is computed.

struct Tensors {
  Input<2> x;
  Output<2> out;
  Pool weight;
  Input<1> bias;
  Pool state;
  Pool snapshots;
  bool silu;
};

inline Tensors tensors_of(const Conv1dParams& params) {
  const auto& [weight, bias, state, snapshots, silu, offsets, slots] = params.conv;
  const int64_t width = weight.shape[1];
  const auto pool_of = [&](const Output<3>& pool, int64_t block_columns) {
    return Pool{pool, packing_of(pool, block_columns, params.x.dtype)};
  };
  const Output<3> weights = {const_cast<void*>(weight.data),
                             weight.dtype,
                             {1, weight.shape[0], width},
                             {0, weight.strides[0], weight.strides[1]}};
  return {params.x,
          params.out,
          pool_of(weights, width),
          bias,
          pool_of(state, width - 1),
          pool_of(snapshots.data != nullptr ? snapshots : state, width - 1),
          silu};
}

template <class Format, int kWidth, bool kPacked>
class Channels {
  static constexpr int kHistory = kWidth - 1;
  using Batch = std::array<Pack<kChannels>, kBatchTokens>;

  struct Filter {
    Block<kWidth> taps;
    Values bias;
  };
  struct RawFilter {
    RawBlock<kWidth> taps;
    std::array<uint32_t, kChannels> bias;
  };

 public:
  /// The inputs before the next token, oldest first.
  using Window = Block<kHistory>;

  SB_DEVICE Channels(const Tensors& tensors, const BatchArgs& batch, const Row& row, int first)
      : tensors_(tensors),
        batch_(batch),
        row_(row),
        first_(first),
        count_(kPacked ? kChannels : static_cast<int>(tensors.x.shape[1]) - first),
        x_(halves_at(tensors.x, row.begin, first)),
        out_(halves_at(tensors.out, row.begin, first)) {}

  /// Starts all that a decode reads on its way to L2. The row may be a guess.
  SB_DEVICE void prefetch() const {
    element_of(tensors_.bias, first_).prefetch();
    SB_UNROLL
    for (int tap = 0; tap < kWidth; ++tap) {
      element_of(tensors_.weight, 0, first_, tap).prefetch();
      if (tap < kHistory && row_.is_live && !batch_.has_conv_tables)
        element_of(tensors_.state, row_.read_slot, first_, tap).prefetch();
    }
    if (row_.is_live) simt::prefetch(x_);
  }

  SB_DEVICE void fill(int from, int to) const {
    const auto filler = Pack<kChannels>::filled(row_.filler);
    for (int token = from; token < to; ++token)
      store(out_ + token * tensors_.out.strides[0], filler);
  }

  SB_DEVICE void convolve(int from, int to) const {
    Batch next = load_batch(from, to);
    const RawFilter raw_filter = fetch_filter();
    Window window = from == 0 ? stored_window() : window_before(from);
    const Filter filter = widened(raw_filter);
    // The thread that reads the stored window also replaces it, so no other has to wait.
    if (from == 0) save_windows(window);

    uint16_t* out = out_ + from * tensors_.out.strides[0];
    SB_UNROLL_BY(1)
    for (int first = from; first < to; first += kBatchTokens) {
      const Batch batch = next;
      next = load_batch(first + kBatchTokens, to);
      SB_UNROLL
      for (int turn = 0; turn < kBatchTokens; ++turn, out += tensors_.out.strides[0]) {
        if (first + turn >= to) return;
        const Values newest = batch[turn].template widened<Format>();
        store(out, Pack<kChannels>::narrowed<Format>(apply(filter, window, newest)));
        SB_UNROLL
        for (int tap = 0; tap < kHistory; ++tap)
          window[tap] = tap + 1 < kHistory ? window[tap + 1] : newest;
      }
    }
  }

  /// One token's output, and the stored window. All loads start before any is waited for.
  [[nodiscard]] SB_DEVICE std::pair<Pack<kChannels>, Window> convolve_one(int token) const {
    const Pack<kChannels> newest = load(x_ + token * tensors_.x.strides[0]);
    const RawFilter raw_filter = fetch_filter();
    const Window stored = stored_window();
    Window window = stored;
    if (token > 0) {
      SB_UNROLL
      for (int tap = 0; tap < kHistory; ++tap)
        window[tap] = input_at(token - kHistory + tap, stored);
    }
    const Values sums = apply(widened(raw_filter), window, newest.widened<Format>());
    return {Pack<kChannels>::narrowed<Format>(sums), stored};
  }

  [[nodiscard]] SB_DEVICE Window stored_window() const {
    if (!row_.has_state) {
      SB_PROBE("conv1d.window.reset");
      return {};
    }
    SB_PROBE("conv1d.window.from_state");
    const int slot = batch_.conv_slots.at_or(row_.index, row_.read_slot);
    const int oldest = batch_.conv_offsets.at_or(row_.index, 0);
    return widen_block<Format, kHistory>(
        tensors_.state, fetch_block<kHistory>(tensors_.state, {slot, first_, oldest, count_}));
  }

  SB_DEVICE void save_windows(const Window& stored) const {
    Row row = row_;
    int column = 0;
    if (batch_.conv_slots.is_given()) {
      row.write_slot = row.length > 0 ? batch_.conv_slots.at(row.index) : -1;
      column = batch_.snapshot_columns;
    }
    while (true) {
      const Save save = next_save(batch_, row, column);
      if (save.slot < 0) return;
      save_window(save, stored);
      column = save.column + 1;
    }
  }

 private:
  [[nodiscard]] SB_DEVICE Pack<kChannels> load(const uint16_t* x) const {
    return Pack<kChannels>::load<kPacked>(x, tensors_.x.strides[1], count_);
  }

  [[nodiscard]] SB_DEVICE Values input(int token) const {
    return load(x_ + token * tensors_.x.strides[0]).template widened<Format>();
  }

  [[nodiscard]] SB_DEVICE Batch load_batch(int first, int end) const {
    Batch batch = {};
    const uint16_t* x = x_ + first * tensors_.x.strides[0];
    SB_UNROLL
    for (int turn = 0; turn < kBatchTokens; ++turn, x += tensors_.x.strides[0]) {
      if (first + turn < end) batch[turn] = load(x);
    }
    return batch;
  }

  SB_DEVICE void store(uint16_t* out, const Pack<kChannels>& pack) const {
    pack.store<kPacked>(out, tensors_.out.strides[1], count_);
  }

  [[nodiscard]] SB_DEVICE Values apply(const Filter& filter, const Window& window,
                                       const Values& newest) const {
    Values sums = filter.bias;
    SB_UNROLL
    for (int tap = 0; tap < kWidth; ++tap) {
      const Values& inputs = tap < kHistory ? window[tap] : newest;
      SB_UNROLL
      for (int channel = 0; channel < kChannels; ++channel) {
        sums[channel] = fmaf(filter.taps[tap][channel], inputs[channel], sums[channel]);
      }
    }
    if (tensors_.silu) {
      SB_UNROLL
      for (float& sum : sums) sum = numerics::silu(sum);
    }
    return sums;
  }

  [[nodiscard]] SB_DEVICE RawFilter fetch_filter() const {
    RawFilter raw = {fetch_block<kWidth>(tensors_.weight, {0, first_, 0, count_}), {}};
    SB_UNROLL
    for (int channel = 0; channel < kChannels; ++channel) {
      if (channel < count_) raw.bias[channel] = element_of(tensors_.bias, first_ + channel).fetch();
    }
    return raw;
  }

  [[nodiscard]] SB_DEVICE Filter widened(const RawFilter& raw) const {
    Filter filter = {widen_block<Format, kWidth>(tensors_.weight, raw.taps), {}};
    SB_UNROLL
    for (int channel = 0; channel < kChannels; ++channel)
      filter.bias[channel] = widen(raw.bias[channel], tensors_.bias.dtype);
    return filter;
  }

  [[nodiscard]] SB_DEVICE Window window_before(int token) const {
    SB_PROBE("conv1d.window.from_tokens");
    Window window;
    SB_UNROLL
    for (int tap = 0; tap < kHistory; ++tap) window[tap] = input(token - kHistory + tap);
    return window;
  }

  /// Positions before the row's first token are in the stored window.
  [[nodiscard]] SB_DEVICE Values input_at(int position, const Window& stored) const {
    if (position >= 0) return input(position);
    SB_PROBE("conv1d.save.old_input");
    Values values = stored[0];
    SB_UNROLL
    for (int tap = 1; tap < kHistory; ++tap) {
      SB_UNROLL
      for (int channel = 0; channel < kChannels; ++channel) {
        if (position == tap - kHistory) values[channel] = stored[tap][channel];
      }
    }
    return values;
  }

  SB_DEVICE void save_window(const Save& save, const Window& stored) const {
    const bool is_snapshot = save.is_snapshot(batch_);
    const Pool& pool = is_snapshot ? tensors_.snapshots : tensors_.state;
    // Drafts follow the window as it was before the row, or with offsets, after its first token.
    int seen = save.position;
    // Read anew, since holding the flag until here would cost the loop a register.
    if (!is_snapshot && batch_.is_verify.at_or(row_.index, 0) != 0) seen = 0;
    if (!is_snapshot && keeps_drafts(batch_, row_)) seen = 1;
    Window window;
    SB_UNROLL
    for (int tap = 0; tap < kHistory; ++tap) window[tap] = input_at(seen - kHistory + tap, stored);
    store_block<Format, kHistory>(pool, {save.slot, first_, 0, count_}, window);
    SB_UNROLL_BY(1)
    for (int draft = seen; draft < save.position; ++draft) {
      SB_PROBE("conv1d.save.drafts");
      store_block<Format, 1>(pool, {save.slot, first_, kHistory - seen + draft, count_},
                             {input(draft)});
    }
  }

  const Tensors& tensors_;
  const BatchArgs& batch_;
  const Row& row_;
  int first_;
  int count_;
  const uint16_t* x_;
  uint16_t* out_;
};

}  // namespace samebits::recurrent::conv

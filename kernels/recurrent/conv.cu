// conv1d. A thread slides a window over one piece of a row, for a few channels.
#include <array>

#include "kernels/recurrent/batch.h"
#include "kernels/recurrent/conv_blocks.h"
#include "kernels/simt/launch.h"
#include "numerics/functions.h"

namespace samebits::recurrent::conv {

SB_DEFINE_PROBES

namespace {

constexpr int kBatchTokens = 4;  ///< One batch loads while the one before is computed.

struct Args {
  BatchArgs batch;
  Input<2> x;
  Output<2> out;
  Pool weight;
  Input<1> bias;
  Pool state;
  Pool snapshots;
  bool silu;
  int tile;
  Divisor blocks_across;
};

/// One thread's channels of one row.
template <class Format, int kWidth, bool kPacked>
class Channels {
  static constexpr int kHistory = kWidth - 1;
  /// The inputs before the next token, oldest first.
  using Window = Block<kHistory>;
  using Batch = std::array<Pack<kChannels>, kBatchTokens>;

  struct Filter {
    Block<kWidth> taps;
    Values bias;
  };

 public:
  SB_DEVICE Channels(const Args& args, const Row& row, int first)
      : args_(args),
        row_(row),
        first_(first),
        count_(kPacked ? kChannels : static_cast<int>(args.x.shape[1]) - first),

        x_(halves_at(args.x, row.begin, first)),
        out_(halves_at(args.out, row.begin, first)) {}

  SB_DEVICE void fill(int from, int to) const {
    Pack<kChannels> filler;
    for (uint32_t& pair : filler.pairs.word) pair = row_.filler * 0x10001U;
    for (int token = from; token < to; ++token) store(out_ + token * args_.out.strides[0], filler);
  }

  SB_DEVICE void convolve(int from, int to) const {
    Batch next = load_batch(from, to);
    Window window = from == 0 ? stored_window() : window_before(from);
    const Filter filter = load_filter();
    // The thread that reads the stored window also replaces it, so no other has to wait.
    if (from == 0) save_windows(window);

    uint16_t* out = out_ + from * args_.out.strides[0];
    SB_UNROLL_BY(1)
    for (int first = from; first < to; first += kBatchTokens) {
      const Batch batch = next;
      next = load_batch(first + kBatchTokens, to);
      SB_UNROLL
      for (int turn = 0; turn < kBatchTokens; ++turn, out += args_.out.strides[0]) {
        if (first + turn >= to) return;
        const Values newest = batch[turn].template widened<Format>();
        store(out, Pack<kChannels>::narrowed<Format>(apply(filter, window, newest)));
        SB_UNROLL
        for (int tap = 0; tap < kHistory; ++tap)
          window[tap] = tap + 1 < kHistory ? window[tap + 1] : newest;
      }
    }
  }

 private:
  [[nodiscard]] SB_DEVICE Pack<kChannels> load(const uint16_t* x) const {
    return Pack<kChannels>::load<kPacked>(x, args_.x.strides[1], count_);
  }

  [[nodiscard]] SB_DEVICE Values input(int token) const {
    return load(x_ + token * args_.x.strides[0]).template widened<Format>();
  }

  [[nodiscard]] SB_DEVICE Batch load_batch(int first, int end) const {
    Batch batch = {};
    const uint16_t* x = x_ + first * args_.x.strides[0];
    SB_UNROLL
    for (int turn = 0; turn < kBatchTokens; ++turn, x += args_.x.strides[0]) {
      if (first + turn < end) batch[turn] = load(x);
    }
    return batch;
  }

  SB_DEVICE void store(uint16_t* out, const Pack<kChannels>& pack) const {
    pack.store<kPacked>(out, args_.out.strides[1], count_);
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
    if (args_.silu) {
      SB_UNROLL
      for (float& sum : sums) sum = numerics::silu(sum);
    }
    return sums;
  }

  [[nodiscard]] SB_DEVICE Filter load_filter() const {
    Filter filter;
    SB_UNROLL
    for (int channel = 0; channel < kChannels; ++channel) {
      filter.bias[channel] =
          widen(channel < count_ ? element_of(args_.bias, first_ + channel).fetch() : 0,
                args_.bias.dtype);
    }
    filter.taps = load_block<Format, kWidth>(args_.weight, {0, first_, 0, count_});
    return filter;
  }

  [[nodiscard]] SB_DEVICE Window window_before(int token) const {
    SB_PROBE("conv1d.window.from_tokens");
    Window window;
    SB_UNROLL
    for (int tap = 0; tap < kHistory; ++tap) window[tap] = input(token - kHistory + tap);
    return window;
  }

  [[nodiscard]] SB_DEVICE Window stored_window() const {
    if (!row_.has_state) {
      SB_PROBE("conv1d.window.reset");
      return {};
    }
    SB_PROBE("conv1d.window.from_state");
    const int slot = args_.batch.conv_slots.at_or(row_.index, row_.read_slot);
    const int oldest = args_.batch.conv_offsets.at_or(row_.index, 0);
    return load_block<Format, kHistory>(args_.state, {slot, first_, oldest, count_});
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
    const bool is_snapshot = save.is_snapshot(args_.batch);
    const Pool& pool = is_snapshot ? args_.snapshots : args_.state;
    // Drafts follow the window as it was before the row, or with offsets, after its first token.
    int seen = save.position;
    // Read anew, since holding the flag until here would cost the loop a register.
    if (!is_snapshot && args_.batch.is_verify.at_or(row_.index, 0) != 0) seen = 0;
    if (!is_snapshot && keeps_drafts(args_.batch, row_)) seen = 1;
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

  SB_DEVICE void save_windows(const Window& stored) const {
    Row row = row_;
    int column = 0;
    if (args_.batch.conv_slots.is_given()) {
      row.write_slot = row.length > 0 ? args_.batch.conv_slots.at(row.index) : -1;
      column = args_.batch.snapshot_columns;
    }
    while (true) {
      const Save save = next_save(args_.batch, row, column);
      if (save.slot < 0) return;
      save_window(save, stored);
      column = save.column + 1;
    }
  }

  const Args& args_;
  const Row& row_;
  int first_;
  int count_;

  const uint16_t* x_;
  uint16_t* out_;
};

template <class Format, int kWidth, bool kPacked>
SB_SHARING_KERNEL(kConvThreads, 6)
void convolve(SB_IN_PLACE const Args args) {
  const int block = simt::cluster_index();
  const int first =
      (args.blocks_across.remainder(block) * kConvThreads + simt::thread_index()) * kChannels;
  simt::await_earlier_work();
  const Piece piece = piece_of(args.batch, args.blocks_across.quotient(block), args.tile);
  if (first >= args.x.shape[1]) return;
  const Channels<Format, kWidth, kPacked> channels(args, piece.row, first);
  if (piece.row.is_live) {
    channels.convolve(piece.from, piece.to);
  } else {
    channels.fill(piece.from, piece.to);
  }
}

template <class Format, bool kPacked>
auto kernel_for(int64_t width) {
  if (width == 2) return convolve<Format, 2, kPacked>;
  return width == 3 ? convolve<Format, 3, kPacked> : convolve<Format, 4, kPacked>;
}

template <class Format>
auto kernel_for(const TiledPlan& plan, int64_t width) {
  return plan.summary.fallback ? kernel_for<Format, false>(width) : kernel_for<Format, true>(width);
}

}  // namespace
}  // namespace samebits::recurrent::conv

namespace samebits::recurrent {

Status launch_conv(const Device& device, const TiledPlan& plan, const BatchArgs& batch,
                   const Conv1dParams& params, Stream stream) {
  const auto& [weight, bias, state, snapshots, silu, offsets, slots] = params.conv;
  const int64_t width = weight.shape[1];
  const auto pool_of = [&](const Output<3>& pool, int64_t block_columns) {
    return conv::Pool{pool, conv::packing_of(pool, block_columns, params.x.dtype)};
  };
  const Output<3> weights = {const_cast<void*>(weight.data),
                             weight.dtype,
                             {1, weight.shape[0], width},
                             {0, weight.strides[0], weight.strides[1]}};
  const conv::Args args = {batch,
                           params.x,
                           params.out,
                           pool_of(weights, width),
                           bias,
                           pool_of(state, width - 1),
                           pool_of(snapshots.data != nullptr ? snapshots : state, width - 1),
                           silu,
                           plan.tile,
                           Divisor(plan.blocks_across)};
  const simt::Grid grid = {plan.pieces * plan.blocks_across, 1, plan.threads, 0,
                           starts_early(device)};

  const auto kernel = params.x.dtype == DType::kBF16 ? conv::kernel_for<BF16>(plan, width)
                                                     : conv::kernel_for<F16>(plan, width);
  return simt::launch(device, grid, stream, kernel, args);
}

}  // namespace samebits::recurrent

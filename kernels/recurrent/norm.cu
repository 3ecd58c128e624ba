// gated_norm. A team of threads takes one group through a piece of tokens.
#include <algorithm>

#include "kernels/recurrent/batch.h"
#include "kernels/recurrent/elements.h"
#include "kernels/simt/launch.h"
#include "numerics/functions.h"

namespace samebits::recurrent::norm {

SB_DEFINE_PROBES

namespace {

constexpr int kChannels = kNormThreadChannels;
using Values = Floats<kChannels>;

struct Args {
  BatchArgs batch;
  GatedNormParams params;
  int64_t weight_group_stride;
  float inverse_size;
  int team;
  int tile;
  int blocks_across;
};

/// Successive tokens take turns, so that one barrier a token is enough.
using WarpSums = std::array<Floats<simt::kMaxWarps>, 2>;

/// A team of several warps is a whole block.
SB_DEVICE float sum_over_team(float own, int team, int token) {
  const float of_warp = sum_over_lanes<1>({own}, team)[0];
  if (team <= simt::kWarpSize) {
    SB_PROBE("gated_norm.sum.within_warp");
    return of_warp;
  }
  SB_PROBE("gated_norm.sum.across_warps");
  auto& sums = (*reinterpret_cast<WarpSums*>(simt::shared_memory()))[token % 2];
  if (simt::lane() == 0) sums[simt::warp()] = of_warp;
  simt::sync_block();
  const int warps = team / simt::kWarpSize;
  const int warp = simt::lane() & ((1 << simt::bit_width(warps - 1)) - 1);
  return sum_over_lanes<1>({warp < warps ? sums[warp] : 0.0F}, warps)[0];
}

SB_DEVICE Values gated(Values values, const Values& z) {
  SB_UNROLL
  for (int channel = 0; channel < kChannels; ++channel) {
    values[channel] *= numerics::silu(z[channel]);
  }
  return values;
}

SB_DEVICE Values normed(const Args& args, Values values, const Values& weights, int token) {
  float squares = 0;
  SB_UNROLL
  for (const float value : values) squares = fmaf(value, value, squares);
  const float total = sum_over_team(squares, args.team, token);
  const float factor = 1.0F / sqrtf(fmaf(total, args.inverse_size, args.params.norm.epsilon));
  SB_UNROLL
  for (int channel = 0; channel < kChannels; ++channel) {
    values[channel] = values[channel] * factor * weights[channel];
  }
  return values;
}

/// One thread's channels. A thread past the end of its group has none, and adds zeros to the sum.
template <bool kPacked>
struct Channels {
  int group;
  int first;
  int count;

  [[nodiscard]] SB_DEVICE Pack<kChannels> load(const Input<3>& array, int token) const {
    if (count <= 0) return {};
    return Pack<kChannels>::load<kPacked>(halves_at(array, token, group, first), array.strides[2],
                                          count);
  }

  SB_DEVICE void store(const Output<3>& out, int token, const Pack<kChannels>& pack) const {
    if (count > 0) pack.store<kPacked>(halves_at(out, token, group, first), out.strides[2], count);
  }

  [[nodiscard]] SB_DEVICE Values weights(const Args& args) const {
    const Input<1>& weight = args.params.norm.weight;
    const int64_t offset =
        count > 0 ? group * args.weight_group_stride + offset_of(weight, first) : 0;
    Values values;
    with_format(weight.dtype, [&](auto format) {
      values = gather<decltype(format), kChannels>(weight.data, offset, weight.strides[0], count);
    });
    return values;
  }
};

template <class Format, bool kPacked, bool kGateFirst>
SB_DEVICE void norm_tokens(const Args& args, const Channels<kPacked>& own, int begin, int end) {
  const GatedNormParams& params = args.params;
  Pack<kChannels> next_x = own.load(params.x, begin);
  Pack<kChannels> next_z = own.load(params.z, begin);
  const Values weights = own.weights(args);
  for (int token = begin; token < end; ++token) {
    const Values x = next_x.widened<Format>();
    const Values z = next_z.widened<Format>();
    if (token + 1 < end) {
      next_x = own.load(params.x, token + 1);
      next_z = own.load(params.z, token + 1);
    }
    const Values out = kGateFirst ? normed(args, gated(x, z), weights, token)
                                  : gated(normed(args, x, weights, token), z);
    own.store(params.out, token, Pack<kChannels>::narrowed<Format>(out));
  }
}

/// Within a layer, only live rows are normed: the others already hold their result.
SB_DEVICE std::array<int, 2> tokens_of(const Args& args, int number) {
  if (args.batch.rows == 0) {
    return {number * args.tile, std::min((number + 1) * args.tile, args.batch.tokens)};
  }
  const Piece piece = piece_of(args.batch, number, args.tile);
  if (!piece.row.is_live) return {};
  return {piece.row.begin + piece.from, piece.row.begin + piece.to};
}

template <class Format, bool kPacked, bool kGateFirst>
SB_KERNEL(1024)
void norm_groups(const Args args) {
  const int block = simt::cluster_index();
  const int thread = block % args.blocks_across * simt::block_threads() + simt::thread_index();
  const int group = thread / args.team;
  const int first = thread % args.team * kChannels;
  const auto& shape = args.params.x.shape;
  const Channels<kPacked> own = {group, first,
                                 group < shape[1] ? static_cast<int>(shape[2]) - first : 0};
  simt::await_earlier_work();
  const auto [begin, end] = tokens_of(args, block / args.blocks_across);
  if (begin < end) norm_tokens<Format, kPacked, kGateFirst>(args, own, begin, end);
}

template <class Format, bool kPacked>
auto kernel_for(bool gate_first) {
  if (gate_first) {
    SB_PROBE("gated_norm.gate_first");
    return norm_groups<Format, kPacked, true>;
  }
  SB_PROBE("gated_norm.gate_last");
  return norm_groups<Format, kPacked, false>;
}

template <class Format>
auto kernel_for(const TiledPlan& plan, bool gate_first) {
  return plan.summary.fallback ? kernel_for<Format, false>(gate_first)
                               : kernel_for<Format, true>(gate_first);
}

}  // namespace
}  // namespace samebits::recurrent::norm

namespace samebits::recurrent {

Status launch_norm(const Device& device, const TiledPlan& plan, const BatchArgs& batch,
                   const GatedNormParams& params, Stream stream) {
  const Input<1>& weight = params.norm.weight;
  const int64_t size = params.x.shape[2];
  const norm::Args args = {batch,
                           params,
                           weight.shape[0] == size ? 0 : size * weight.strides[0],
                           1.0F / static_cast<float>(size),
                           norm_team(size),
                           plan.tile,
                           plan.blocks_across};
  const simt::Grid grid = {plan.pieces * plan.blocks_across, 1, plan.threads,
                           sizeof(norm::WarpSums), starts_early(device)};
  const bool gate_first = params.norm.gate_first;
  const auto kernel = params.x.dtype == DType::kBF16 ? norm::kernel_for<BF16>(plan, gate_first)
                                                     : norm::kernel_for<F16>(plan, gate_first);
  return simt::launch(device, grid, stream, kernel, args);
}

}  // namespace samebits::recurrent

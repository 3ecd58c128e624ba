// gated_norm. A team of threads takes one group through a piece of tokens.
#include <algorithm>

#include "kernels/recurrent/batch.h"
#include "kernels/recurrent/norm_channels.h"
#include "kernels/simt/launch.h"

namespace samebits::recurrent::norm {

SB_DEFINE_PROBES

namespace {

struct Args {
  BatchArgs batch;
  Tensors tensors;
  int tile;
  int blocks_across;
};

/// Successive tokens take turns, so that one barrier a token is enough.
using WarpSums = std::array<Floats<simt::kMaxWarps>, 2>;

template <class Format, bool kPacked, bool kGateFirst>
SB_DEVICE void norm_tokens(const Args& args, const Channels<kPacked>& own, int begin, int end) {
  const Tensors& tensors = args.tensors;
  Pack<kChannels> next_x = own.load(tensors.x, begin);
  Pack<kChannels> next_z = own.load(tensors.z, begin);
  const Values weights = own.weights(tensors);
  for (int token = begin; token < end; ++token) {
    const Values x = next_x.widened<Format>();
    const Values z = next_z.widened<Format>();
    if (token + 1 < end) {
      next_x = own.load(tensors.x, token + 1);
      next_z = own.load(tensors.z, token + 1);
    }
    // A team of several warps is a whole block.
    const auto sum = [&](float squares) {
      auto& sums = (*reinterpret_cast<WarpSums*>(simt::shared_memory()))[token % 2];
      return sum_over_team(squares, tensors.team, sums.data(), simt::warp(),
                           [] { simt::sync_block(); });
    };
    Values out = normed(tensors, kGateFirst ? times(x, gates_of(z)) : x, weights, sum);
    if (!kGateFirst) out = times(out, gates_of(z));
    own.store(tensors.out, token, Pack<kChannels>::narrowed<Format>(out));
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
  const auto own =
      Channels<kPacked>::of(args.tensors, thread, 0, static_cast<int>(args.tensors.x.shape[1]));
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
  const norm::Args args = {batch, norm::tensors_of(params), plan.tile, plan.blocks_across};
  const simt::Grid grid = {plan.pieces * plan.blocks_across, 1, plan.threads,
                           sizeof(norm::WarpSums), starts_early(device)};
  const bool gate_first = params.norm.gate_first;
  const auto kernel = params.x.dtype == DType::kBF16 ? norm::kernel_for<BF16>(plan, gate_first)
                                                     : norm::kernel_for<F16>(plan, gate_first);
  return simt::launch(device, grid, stream, kernel, args);
}

}  // namespace samebits::recurrent

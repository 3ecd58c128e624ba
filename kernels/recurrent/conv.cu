// conv1d. A thread slides a window over one piece of a row, for a few channels.
#include "kernels/recurrent/conv_channels.h"
#include "kernels/simt/launch.h"

namespace samebits::recurrent::conv {

SB_DEFINE_PROBES

namespace {

struct Args {
  BatchArgs batch;
  Tensors tensors;
  int tile;
  Divisor blocks_across;
};

template <class Format, int kWidth, bool kPacked>
SB_SHARING_KERNEL(kConvThreads, 6)
void convolve(SB_IN_PLACE const Args args) {
  const int block = simt::cluster_index();
  const int first =
      (args.blocks_across.remainder(block) * kConvThreads + simt::thread_index()) * kChannels;
  simt::await_earlier_work();
  const Piece piece = piece_of(args.batch, args.blocks_across.quotient(block), args.tile);
  if (first >= args.tensors.x.shape[1]) return;
  const Channels<Format, kWidth, kPacked> channels(args.tensors, args.batch, piece.row, first);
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
  const int64_t width = params.conv.weight.shape[1];
  const conv::Args args = {batch, conv::tensors_of(params), plan.tile, Divisor(plan.blocks_across)};
  const simt::Grid grid = {plan.pieces * plan.blocks_across, 1, plan.threads, 0,
                           starts_early(device)};

  const auto kernel = params.x.dtype == DType::kBF16 ? conv::kernel_for<BF16>(plan, width)
                                                     : conv::kernel_for<F16>(plan, width);
  return simt::launch(device, grid, stream, kernel, args);
}

}  // namespace samebits::recurrent

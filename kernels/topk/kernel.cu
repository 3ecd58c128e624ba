// The top-K kernel. A cluster of one or more blocks takes a row:
//
//   guess   a cut that should admit a few more than K scores;
//   verify  it in one pass over the row, which stages what it admits; guess again on a miss;
//   refine  the staged candidates to exactly K, and write their indices in order.
//
// A cut is accepted only on an exact count, so a guess can cost time but not change the answer.
#include "kernels/topk/kernel.h"

#include <algorithm>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/simt/launch.h"
#include "kernels/topk/maxima.h"
#include "kernels/topk/order.h"
#include "kernels/topk/output.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/select.h"
#include "kernels/topk/window.h"
#include "numerics/formats.h"

namespace samebits::topk {

SB_DEFINE_PROBES

namespace {

template <class Format>
SB_KERNEL(kMaxThreads)
void select_top_k(SB_IN_PLACE const KernelArgs args) {
  Team team;
  Histogram(team).set_up();
  const bool is_cluster = SB_HAS_CLUSTERS && team.blocks > 1;
  if (is_cluster) team.open_inboxes();
  const int row_index = row_to_take(args);
  Metadata metadata = Metadata::of(args, row_index);
  auto scores = row_of(as<const typename Format::Bits>(args.logits), row_index);
  simt::settle(metadata.end);
  simt::settle(scores.data);
  simt::prefetch(metadata.start);
  simt::prefetch(metadata.end);
  if (is_cluster) simt::cluster_wait();
  simt::await_earlier_work();

  const Window window = metadata.window(args);
  if (window.length <= args.whole_row_limit) team.blocks = 1;
  if (team.rank >= team.blocks) return;
  const auto k = static_cast<int>(args.out.columns);
  const Row<Format> row = {scores.data + window.start * scores.stride, scores.stride,
                           window.length};
  const int32_t* winners = winners_of(args, team);
  const bool takes_all = row.length <= k;
  if (takes_all) {
    SB_PROBE("topk.row.all_selected");
    if (window.is_bad) report(args, kStatusBadWindow);
  }
  const Slots slots = takes_all ? Slots{0, k} : select(args, row_index, row, team);
  write_winners(args, row_index, row, team, slots, [&](int place) {
    if (!takes_all) return winners[place];
    return place < row.length ? place : -1;
  });
}

template <class Visit>
auto with_format(DType dtype, Visit visit) {
  if (dtype == DType::kF32) {
    SB_PROBE("topk.launch.f32");
    return visit(numerics::F32{});
  }
  if (dtype == DType::kBF16) {
    SB_PROBE("topk.launch.bf16");
    return visit(numerics::BF16{});
  }
  SB_PROBE("topk.launch.f16");
  return visit(numerics::F16{});
}

}  // namespace

Status launch_selection(const Device& device, const TopkPlan& plan, DType dtype, KernelArgs args,
                        Stream stream) {
  args.storage = Storage::of(plan, static_cast<int>(args.out.columns), size_of(dtype));
  args.depth = plan.depth;
  args.whole_row_limit = plan.whole_row_limit;
  args.is_usual = plan.engine == TopkEngine::kSelfSampling && args.logits.column_stride == 1;
  args.is_radix = plan.engine == TopkEngine::kRadix;
  args.uses_hints = plan.uses_hints;
  args.sorts_rows = plan.sorts_rows;
  if (plan.engine != TopkEngine::kBlockSkipping) args.maxima = {};
  const simt::Grid grid = {static_cast<int>(args.out.rows), plan.cluster, plan.threads,
                           plan.shared_bytes, device.arch >= 90};
  return with_format(dtype, [&](auto format) {
    return simt::launch(device, grid, stream, select_top_k<decltype(format)>, args);
  });
}

Status launch_maxima(const Device& device, DType dtype, const KernelArgs& args,
                     const Matrix<float>& maxima, Stream stream) {
  // Enough blocks to fill the GPU several times, and so not one for each part of a wide buffer.
  const int64_t rows = args.logits.rows;
  const int64_t blocks_per_row =
      std::min(args.logits.columns / MaximaArgs::kSpan, int64_t{device.sm_count} * 32 / rows) + 1;
  const simt::Grid grid = {static_cast<int>(rows * blocks_per_row), 1, MaximaArgs::kThreads,
                           MaximaArgs::kSpan * size_of(dtype), device.arch >= 90};
  return with_format(dtype, [&](auto format) {
    return simt::launch(device, grid, stream, find_maxima<decltype(format)>,
                        MaximaArgs{args, maxima, static_cast<int>(blocks_per_row)});
  });
}

}  // namespace samebits::topk

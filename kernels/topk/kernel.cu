// The top-K kernel. A cluster of one or more blocks takes a row:
//
//   guess   a cut that should admit a few more than K scores;
//   verify  it in one pass over the row, which stages what it admits; guess again on a miss;
//   refine  the staged candidates to exactly K, and write their indices in order.
//
// A cut is accepted only on an exact count, so a guess can cost time but not change the answer.
#include "kernels/topk/kernel.h"

#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/simt/launch.h"
#include "kernels/topk/cluster.h"
#include "kernels/topk/compact.h"
#include "kernels/topk/cut.h"
#include "kernels/topk/guess.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/sources.h"
#include "kernels/topk/stage.h"
#include "kernels/topk/window.h"
#include "numerics/formats.h"

namespace samebits::topk {

SB_DEFINE_PROBES

namespace {

template <class T>
SB_DEVICE Vector<T> row_of(const Matrix<T>& matrix, int row) {
  return {matrix.data + row * matrix.row_stride, matrix.columns, matrix.column_stride};
}

SB_DEVICE void select_all(int length, const Vector<int32_t>& out) {
  SB_PROBE("topk.row.all_selected");
  for (int slot = simt::thread_index(); slot < out.size; slot += simt::block_threads()) {
    out.data[slot * out.stride] = slot < length ? slot : -1;
  }
}

/// Copies a short row's keys to the stage, and returns the slots used. Slot s holds position
/// `slice.begin + s`, so no indices are needed and the keys may run over their space.
template <class Row>
SB_DEVICE int stage_whole_row(const RowSlice<Row>& slice, const Stage& stage) {
  SB_PROBE("topk.row.staged_whole");
  using Keys = typename RowSlice<Row>::Keys;
  for_each_chunk(slice, [&](const Keys& chunk, bool has_keys) {
    if (!has_keys) return;
    SB_UNROLL
    for (int item = 0; item < Keys::kKeys; item += 4) {
      *reinterpret_cast<Quad*>(stage.keys + (chunk.position(item) - slice.begin)) = {
          {chunk.key[item], chunk.key[item + 1], chunk.key[item + 2], chunk.key[item + 3]}};
    }
  });
  return slice.end - slice.begin;
}

/// Guesses and verifies until the cluster's stages hold the K winners, among few enough others to
/// fit in one. Returns the blocks' counts, as `exchange_counts` does.
template <class Row>
SB_DEVICE uint32_t stage_candidates(const RowSlice<Row>& slice, const Stage& stage, int k,
                                    Guesser<Row> guesser) {
  SB_PROBE("topk.row.filtered");
  const auto put = [&](int slot, uint32_t key, int position) { stage.put(slot, key, position); };
  for (int attempt = 0;; ++attempt) {
    const int count = compact(slice, guesser.propose(), stage.capacity, stage.scratch, put);
    const uint32_t counts = exchange_counts(count, attempt, stage.scratch);
    const auto total = static_cast<int>(simt::warp_sum(counts));
    if (total < k) {
      SB_PROBE("topk.verify.too_few");
    } else if (total > stage.capacity) {
      SB_PROBE("topk.verify.too_many");
    } else {
      SB_PROBE("topk.verify.accepted");
      return counts;
    }
    guesser.missed(total);
  }
}

/// Writes `index_of(slot)` for the K best of the first `count` staged keys.
template <class IndexOf>
SB_DEVICE void refine(const Stage& stage, int count, const Vector<int32_t>& out, IndexOf index_of) {
  const auto k = static_cast<int>(out.size);
  const StagedKeys staged = stage.first(count);
  simt::sync_block();  // The stage is complete.
  const Cut cut = find_cut(staged, survey(staged, stage.scratch).range, {k, k}, stage.scratch);
  compact(staged, cut, k, stage.scratch, [&](int place, uint32_t /*key*/, int slot) {
    out.data[place * out.stride] = index_of(slot);
  });
}

template <class Row>
SB_DEVICE void select_from_short_row(const Row& row, const Stage& stage,
                                     const Vector<int32_t>& out) {
  const auto slice = RowSlice<Row>::of(row, 0, 1);
  refine(stage, stage_whole_row(slice, stage), out, [&](int slot) { return slice.begin + slot; });
}

template <class Row>
SB_DEVICE void select_from_long_row(const Row& row, const Stage& stage, const Vector<int32_t>& out,
                                    TopkEngine engine, const Vector<const int32_t>& hints) {
  const auto k = static_cast<int>(out.size);
  const auto slice = RowSlice<Row>::of(row, simt::cluster_rank(), simt::cluster_blocks());
  const uint32_t counts = stage_candidates(slice, stage, k, {slice, stage, k, engine, hints});
  const bool is_first = simt::cluster_rank() == 0;
  const bool has_peers = simt::cluster_blocks() > 1;
  if (has_peers) {
    if (is_first) gather_candidates(stage, counts);
    simt::cluster_arrive();
  }
  if (is_first) {
    refine(stage, static_cast<int>(simt::warp_sum(counts)), out,
           [&](int slot) { return stage.indices[slot]; });
  }
  if (has_peers) simt::cluster_wait();  // A block's stage must outlive the reads of it.
}

template <class Row>
SB_KERNEL(kMaxThreads)
void select_top_k(const KernelArgs args) {
  const int row_index = simt::cluster_index();
  const Window window = window_of(args, row_index);
  const Vector<int32_t> out = row_of(args.out, row_index);
  const bool is_long = window.length > args.whole_row_limit;
  if (!is_long && simt::cluster_rank() > 0) return;
  if (window.length <= out.size) {
    select_all(window.length, out);
    return;
  }

  const Stage stage = Stage::of(args.capacity);
  clear_histogram(stage.scratch);
  const auto* scores = static_cast<const typename Row::Bits*>(args.logits.data);
  const int64_t stride = args.logits.column_stride;
  const Row row = {scores + row_index * args.logits.row_stride + window.start * stride, stride,
                   window.length};
  if (is_long) {
    select_from_long_row(row, stage, out, args.engine,
                         row_of(args.hints, row_index / args.rows_per_hint));
  } else {
    select_from_short_row(row, stage, out);
  }
}

template <class Format>
auto kernel_for(int64_t column_stride) {
  if (column_stride == 1) return select_top_k<ScoreRow<Format, true>>;
  SB_PROBE("topk.launch.strided");
  return select_top_k<ScoreRow<Format, false>>;
}

auto kernel_for(DType dtype, int64_t column_stride) {
  if (dtype == DType::kF32) {
    SB_PROBE("topk.launch.f32");
    return kernel_for<numerics::F32>(column_stride);
  }
  if (dtype == DType::kBF16) {
    SB_PROBE("topk.launch.bf16");
    return kernel_for<numerics::BF16>(column_stride);
  }
  SB_PROBE("topk.launch.f16");
  return kernel_for<numerics::F16>(column_stride);
}

}  // namespace

Status launch_kernel(const Device& device, const TopkPlan& plan, DType dtype, KernelArgs args,
                     Stream stream) {
  args.engine = plan.engine;
  args.capacity = plan.capacity;
  args.whole_row_limit = plan.whole_row_limit;
  const simt::Grid grid = {static_cast<int>(args.out.rows), plan.cluster, plan.threads,
                           plan.shared_bytes};
  return simt::launch(device, grid, stream, kernel_for(dtype, args.logits.column_stride), args);
}

}  // namespace samebits::topk

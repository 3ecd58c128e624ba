// The kernels of GDN and Mamba2. A block takes some rows of one head's state through one batch row.
// State rows are independent, so how they are split over blocks changes no sum.
//
// A Rule says what differs between the two operators: see `gdn_rule.h` and `mamba2_rule.h`.
#pragma once

#include <algorithm>

#include "kernels/recurrent/scan_decode.h"
#include "kernels/recurrent/scan_staging.h"
#include "kernels/recurrent/scan_steps.h"
#include "kernels/simt/launch.h"

namespace samebits::recurrent {

template <class Shape, class Rule>
SB_DEVICE void scan_directly(const ScanArgs<Rule>& args, const Row& row, const Place& place,
                             const Stager<Shape, Rule>& stager) {
  auto& storage = ScanStorage<Shape>::of_block();
  KeyTile<Shape>& keys = storage.keys[0];
  RowTile<Shape>& rows = storage.rows[simt::warp()][0];
  Stepper<Shape, Rule> stepper(args, row, place);
  int first = 0;
  do {
    if (first > 0) simt::sync_block();  // Other warps may still be reading the last keys.
    if (row.length > 0) stager.stage(first, stager.fetch(first), keys, rows);
    if (first == 0) stepper.finish_load();
    simt::sync_block();
    stepper.advance(first, keys, rows);
    simt::sync_warp();
    stager.write_outputs(first, rows);
    first += Shape::kTokens;
  } while (first < row.length);
}

template <class Shape>
SB_DEVICE int tiles_of(const Row& row) {
  return std::max((row.length + Shape::kTokens - 1) / Shape::kTokens, 1);
}

/// Between barriers t and t + 1, these warps step through tile t.
template <class Shape, class Rule>
SB_DEVICE void consume_tiles(const ScanArgs<Rule>& args, const Row& row, const Place& place,
                             int warp) {
  auto& storage = ScanStorage<Shape>::of_block();
  Stepper<Shape, Rule> stepper(args, row, place);
  stepper.finish_load();
  for (int tile = 0; tile < tiles_of<Shape>(row); ++tile) {
    simt::sync_block();
    if (place.first_row >= args.value_dim) continue;
    stepper.advance(tile * Shape::kTokens, storage.keys[tile % 2], storage.rows[warp][tile % 2]);
  }
  simt::sync_block();
}

/// Meanwhile these write out tile t - 1, and stage tile t + 1 in its place.
template <class Shape, class Rule>
SB_DEVICE void produce_tiles(const Row& row, const Stager<Shape, Rule>& stager, int warp) {
  auto& storage = ScanStorage<Shape>::of_block();
  const int tiles = tiles_of<Shape>(row);
  for (int tile = 0; tile < tiles + 2; ++tile) {
    const int first = tile * Shape::kTokens;
    RowTile<Shape>& rows = storage.rows[warp][tile % 2];
    typename Stager<Shape, Rule>::Fetched fetched = {};
    if (first < row.length) fetched = stager.fetch(first);
    if (tile >= 2) stager.write_outputs(first - 2 * Shape::kTokens, rows);
    if (first < row.length) stager.stage(first, fetched, storage.keys[tile % 2], rows);
    if (tile <= tiles) simt::sync_block();
  }
}

template <class Shape>
inline constexpr int kScanThreads = Shape::kBuffers * kScanWarps * simt::kWarpSize;

/// Leaves a thread 128 registers, or 255 where it holds 256 columns.
template <class Shape>
inline constexpr int kScanBlocksPerSm =
    kScanWarpsPerSm * simt::kWarpSize / (Shape::kChunks <= 4 ? 1 : 2) / kScanThreads<Shape>;

template <class Shape, class Rule>
SB_DEVICE void scan_rows(const ScanArgs<Rule>& args) {
  const int block = simt::cluster_index();
  // From a shuffle, so that the compiler knows that a branch on it keeps warps together.
  const uint32_t own_warp = simt::shuffle(simt::warp(), 0);
  const auto warp = static_cast<int>(own_warp % kScanWarps);
  const Place place = place_of<Shape>(args, block, warp);
  if constexpr (!Shape::kPipelined) {
    if (await_and_decode<Shape>(args, place)) return;
  }

  const Row row = row_of(args.batch, place.row);
  if (is_chunked(args.batch, row)) return;
  if (Shape::kPipelined && own_warp < kScanWarps) {
    if (row.is_live) consume_tiles<Shape>(args, row, place, warp);
    return;
  }
  const Stager<Shape, Rule> stager(args, row, place, warp, args.warps);
  if (!row.is_live) {
    for (int first = 0; first < row.length; first += Shape::kTokens) stager.fill_outputs(first);
  } else if constexpr (Shape::kPipelined) {
    produce_tiles(row, stager, warp);
  } else {
    scan_directly(args, row, place, stager);
  }
}

template <class Shape, class Rule>
SB_SHARING_KERNEL(kScanThreads<Shape>, kScanBlocksPerSm<Shape>)
void scan(SB_IN_PLACE const ScanArgs<Rule> args) {
  scan_rows<Shape>(args);
  simt::end_beside(args.batch.follows);
}

template <class Shape, class Rule>
Status launch_shape(const Device& device, const ScanArgs<Rule>& args, Stream stream) {
  static_assert(sizeof(ScanStorage<Shape>) + kScanWarps * sizeof(LogTile<Shape>) <= 99 << 10,
                "the least that a supported GPU has");
  const int log_bytes = Shape::kLogged ? args.warps * static_cast<int>(sizeof(LogTile<Shape>)) : 0;
  // Long blocks that start early would crowd onto the few SMs that are free by then.
  const simt::Grid grid = {args.blocks, 1, Shape::kBuffers * args.warps * simt::kWarpSize,
                           ScanStorage<Shape>::bytes_for(args.warps) + log_bytes,
                           !Shape::kPipelined && starts_early(device)};
  return simt::launch(device, grid, stream, scan<Shape, Rule>, args);
}

template <ScanKernel kKernel, bool kLogged, int kRows, class Rule>
Status launch_key_dim(const Device& device, const ScanArgs<Rule>& args, Stream stream) {
  if (args.key_dim == 64) {
    SB_PROBE("scan.launch.k64");
    return launch_shape<ScanShape<kKernel, kLogged, 64, kRows>>(device, args, stream);
  }
  if (args.key_dim == 96) {
    SB_PROBE("scan.launch.k96");
    return launch_shape<ScanShape<kKernel, kLogged, 96, kRows>>(device, args, stream);
  }
  if (args.key_dim == 128) {
    SB_PROBE("scan.launch.k128");
    return launch_shape<ScanShape<kKernel, kLogged, 128, kRows>>(device, args, stream);
  }
  SB_PROBE("scan.launch.k256");
  return launch_shape<ScanShape<kKernel, kLogged, 256>>(device, args, stream);
}

template <bool kLogged, class Rule>
Status launch_planned(const Device& device, const ScanPlan& plan, const ScanArgs<Rule>& args,
                      Stream stream) {
  if (plan.kernel == ScanKernel::kGeneral) {
    return launch_shape<ScanShape<ScanKernel::kGeneral, kLogged, kRecurrentMaxKeyDim>>(device, args,
                                                                                       stream);
  }
  if (plan.kernel == ScanKernel::kPipelined)
    return launch_key_dim<ScanKernel::kPipelined, kLogged, kFewWarpRows>(device, args, stream);
  return plan.warp_rows == kManyWarpRows
             ? launch_key_dim<ScanKernel::kDirect, kLogged, kManyWarpRows>(device, args, stream)
             : launch_key_dim<ScanKernel::kDirect, kLogged, kFewWarpRows>(device, args, stream);
}

template <class Rule>
ScanArgs<Rule> scan_args(const ScanPlan& plan, const BatchArgs& batch, ScanTensors tensors,
                         const Rule& rule) {
  if (tensors.pools.snapshots.data == nullptr) tensors.pools.snapshots = tensors.pools.state;
  const auto& shape = tensors.pools.state.shape;
  const bool keys_are_packed = moves_in_packs(tensors.key, 4) && moves_in_packs(tensors.query, 4);
  return {.batch = batch,
          .tensors = tensors,
          .rule = rule,
          .heads = Divisor(shape[1]),
          .heads_per_group = Divisor(shape[1] / tensors.key.shape[1]),
          .blocks_per_head = Divisor(plan.blocks_per_head),
          .blocks = batch.rows * static_cast<int>(shape[1]) * plan.blocks_per_head,
          .first_wave = plan.first_wave,
          .warps = plan.warps,
          .key_dim = static_cast<int>(shape[3]),
          .value_dim = static_cast<int>(shape[2]),
          .keys_are_packed = keys_are_packed,
          .decodes_at_once = keys_are_packed && batch.snapshot_columns == 0,
          .defers = plan.defers,
          .log = Log(tensors.pools)};
}

template <class Rule>
Status launch_rule(const Device& device, const ScanPlan& plan, const BatchArgs& batch,
                   const ScanTensors& tensors, const Rule& rule, Stream stream) {
  const ScanArgs<Rule> args = scan_args(plan, batch, tensors, rule);
  return args.log.is_given() ? launch_planned<true>(device, plan, args, stream)
                             : launch_planned<false>(device, plan, args, stream);
}

}  // namespace samebits::recurrent

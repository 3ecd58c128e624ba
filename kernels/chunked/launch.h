// Launches the chunked scan, right after the recurrence has been launched for the batch's other
// rows.
//
// It need not wait for that kernel, whose rows share nothing with its own, and which has itself
// waited for all earlier work by the time that this one starts. It only must not end first.
#pragma once

#include <algorithm>

#include "kernels/chunked/hopper.h"
#include "kernels/chunked/portable.h"
#include "kernels/simt/launch.h"

namespace samebits::recurrent::chunked {

template <class Shape>
Status launch_portable(const Device& device, const Args<typename Shape::Rule>& args,
                       Stream stream) {
  static_assert(sizeof(Stage<Shape>) <= 99 << 10, "the least that a supported GPU has");
  const simt::Grid grid = {args.workers, 1, simt::kGroupThreads, sizeof(Stage<Shape>),
                           starts_early(device)};
  return simt::launch(device, grid, stream, portable<Shape>,
                      {args, activations_are_packed(args.tensors)});
}

template <class Shape>
Status launch_hopper(const Device& device, const Args<typename Shape::Rule>& common,
                     Stream stream) {
  HopperArgs<typename Shape::Rule> args = {common, {}, {}, {}, {}, {}};
  const ScanTensors& tensors = args.tensors;
  const auto maps =
      std::to_array<std::pair<Input<3>, simt::TileMap*>>({{tensors.key, &args.keys},
                                                          {tensors.query, &args.queries},
                                                          {tensors.value, &args.values},
                                                          {tensors.z, &args.z},
                                                          {tensors.out, &args.out}});
  for (const auto& [array, map] : maps) {
    if (array.data == nullptr) continue;
    if (const Status status = simt::map_tiles(array, *map); !status.ok()) return status;
  }
  const int blocks = args.item_slices + (Ring<Shape>::kPreparesApart ? 1 : 0);
  args.workers = std::min(args.workers, simt::clusters_at_once(device, blocks));
  const simt::Grid grid = {args.workers, blocks, kHopperThreads<Shape>, sizeof(Ring<Shape>), true};
  return simt::launch(device, grid, stream, hopper<Shape>, args);
}

template <class Format, class Rule>
Status launch_format(const Device& device, const ChunkPlan& plan, const Args<Rule>& args,
                     Stream stream) {
  if (plan.is_hopper) return launch_hopper<Shape<Rule, Format, 2, true>>(device, args, stream);
  if (args.key_dim <= 2 * kTileSize)
    return launch_portable<Shape<Rule, Format, 2, false>>(device, args, stream);
  SB_PROBE("chunks.launch.long_keys");
  return launch_portable<Shape<Rule, Format, 4, false>>(device, args, stream);
}

template <class Rule>
Status launch_rule(const Device& device, const ChunkPlan& plan, const BatchArgs& batch,
                   ScanTensors tensors, const Rule& rule, Stream stream) {
  if (tensors.pools.snapshots.data == nullptr) tensors.pools.snapshots = tensors.pools.state;
  const auto [slots, heads, value_dim, key_dim] = tensors.pools.state.shape;
  const int64_t slices = divide_up(value_dim, kSliceRows);
  const Args<Rule> args = {.batch = batch,
                           .tensors = tensors,
                           .rule = rule,
                           .slices_per_head = Divisor(slices),
                           .heads_per_group = Divisor(heads / tensors.key.shape[1]),
                           .items_per_row = Divisor(heads * slices / plan.item_slices),
                           .item_slices = plan.item_slices,
                           .workers = plan.most_workers,
                           .key_dim = static_cast<int>(key_dim),
                           .value_dim = static_cast<int>(value_dim)};
  if (tensors.value.dtype == DType::kBF16) return launch_format<BF16>(device, plan, args, stream);
  SB_PROBE("chunks.launch.f16");
  return launch_format<F16>(device, plan, args, stream);
}

}  // namespace samebits::recurrent::chunked

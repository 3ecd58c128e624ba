// Launches one kernel of the chunked scan.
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
Status launch_hopper(const Device& device, int blocks, const Args<typename Shape::Rule>& common,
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
  const simt::Grid grid = {args.workers, blocks, kHopperThreads<Shape>, sizeof(Ring<Shape>), true};
  return simt::launch(device, grid, stream, hopper<Shape>, args);
}

template <class Format, class Rule>
Status launch_format(const Device& device, const ChunkKernel& kernel, const Args<Rule>& args,
                     Stream stream) {
  const int blocks = kernel.item_blocks + kernel.preparing_blocks;
  if constexpr (Rule::kPredicts) {
    if (kernel.team == Team::kSpread)
      return launch_hopper<Shape<Rule, Format, 2, Team::kSpread>>(device, blocks, args, stream);
    if (kernel.team == Team::kPair)
      return launch_hopper<Shape<Rule, Format, 2, Team::kPair>>(device, blocks, args, stream);
  } else if (kernel.team == Team::kSingle) {
    return launch_hopper<Shape<Rule, Format, 2, Team::kSingle>>(device, blocks, args, stream);
  }
  if (args.key_dim <= 2 * kTileSize)
    return launch_portable<Shape<Rule, Format, 2, Team::kPortable>>(device, args, stream);
  SB_PROBE("chunks.launch.long_keys");
  return launch_portable<Shape<Rule, Format, 4, Team::kPortable>>(device, args, stream);
}

template <class Rule>
Status launch_rule(const Device& device, const ChunkKernel& kernel, const BatchArgs& batch,
                   ScanTensors tensors, const Rule& rule, Stream stream) {
  if (tensors.pools.snapshots.data == nullptr) tensors.pools.snapshots = tensors.pools.state;
  const auto [slots, heads, value_dim, key_dim] = tensors.pools.state.shape;
  const int block_rows = steppers_of(kernel.team) * kSliceRows;
  const int64_t blocks = divide_up(value_dim, block_rows);
  const Args<Rule> args = {.batch = batch,
                           .tensors = tensors,
                           .rule = rule,
                           .blocks_per_head = Divisor(blocks),
                           .heads_per_group = Divisor(heads / tensors.key.shape[1]),
                           .items_per_row = Divisor(heads * blocks / kernel.item_blocks),
                           .item_blocks = kernel.item_blocks,
                           .block_rows = block_rows,
                           .workers = kernel.workers,
                           .share = kernel.share,
                           .key_dim = static_cast<int>(key_dim),
                           .value_dim = static_cast<int>(value_dim),
                           .log = Log(tensors.pools)};
  if (tensors.value.dtype == DType::kBF16) return launch_format<BF16>(device, kernel, args, stream);
  SB_PROBE("chunks.launch.f16");
  return launch_format<F16>(device, kernel, args, stream);
}

}  // namespace samebits::recurrent::chunked

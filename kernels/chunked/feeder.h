// A warp of the Hopper kernel that keeps one stage supplied, and writes its outputs.
#pragma once

#include "kernels/chunked/gates.h"
#include "kernels/chunked/ring.h"
#include "kernels/chunked/tiles.h"
#include "kernels/chunked/walk.h"

namespace samebits::recurrent::chunked {

/// For a block that prepares, steps, or does both.
template <class Shape, bool kPrepares, bool kSteps>
class Feeder {
  using Rule = typename Shape::Rule;
  static constexpr int kKeyTiles = Stage<Shape>::kKeyTiles;

 public:
  SB_DEVICE Feeder(const HopperArgs<Rule>& args, int stage)
      : args_(args),
        number_(stage),
        stage_(Ring<Shape>::of_block().stages[stage]),
        signals_(Ring<Shape>::of_block().signals[stage]) {}

  SB_DEVICE void run() {
    Walk<Rule> walk(args_, kSteps ? simt::cluster_rank() : 0);
    for (int round = 0;; ++round) {
      Step step;
      SB_UNROLL_BY(1)
      for (int turn = round == 0 ? number_ : kStages - 1; turn >= 0; --turn) step = walk.next();
      if (round > 0 && !step.is_end()) prefetch(step);
      StepGates gates;
      if constexpr (kPrepares) gates.find(args_.rule, step);

      if (round > 0) simt::await(kSteps ? signals_.stepped : signals_.read, round - 1);
      if (!step.is_end()) load_keys(step);
      if (kSteps && round > 0) write_outputs(stage_.step);
      simt::sync_warp();
      if (is_first_lane()) stage_.step = step;
      if (step.is_end()) break;

      if constexpr (kSteps) load_values(step);
      if constexpr (kPrepares) gates.write(stage_.decays);
      simt::await(signals_.landed, round);
      if (step.count < kChunkTokens) clear_past(step.count);
      hand_on(kPrepares ? 0 : Stage<Shape>::kPreparedBytes);
    }
    hand_on(0);
  }

 private:
  static SB_DEVICE bool is_first_lane() { return simt::lane() == 0; }
  [[nodiscard]] SB_DEVICE bool has_z() const {
    return Rule::kTakesZ && args_.tensors.z.data != nullptr;
  }
  [[nodiscard]] SB_DEVICE int tiles() const {
    return kKeyTiles + (kSteps ? 1 : 0) + (has_z() ? 1 : 0);
  }
  [[nodiscard]] SB_DEVICE const simt::TileMap& key_map(int tile) const {
    return tile < Shape::kPanels ? args_.keys : args_.queries;
  }

  /// While the stage is still in use.
  SB_DEVICE void prefetch(const Step& step) const {
    if (is_first_lane() && kSteps) simt::prefetch_tile(args_.values, value_corner(step));
    if (is_first_lane() && !kSteps) {
      SB_UNROLL
      for (int tile = 0; tile < kKeyTiles; ++tile)
        simt::prefetch_tile(key_map(tile), key_corner(args_, step, tile % Shape::kPanels));
    }
    if (!kSteps || step.read_slot < 0) return;
    const Output<4>& pool = args_.tensors.pools.state;
    const int rows = std::min(args_.value_dim - step.first_row, int{kSliceRows});
    prefetch_rows(pool, step.read_slot, step.head * args_.value_dim + step.first_row, rows);
  }

  SB_DEVICE void load_keys(const Step& step) {
    if (!is_first_lane()) return;
    simt::arrive(signals_.landed, tiles() * static_cast<int>(sizeof(Tile)));
    const int blocks = kSteps ? args_.item_slices : 1;
    for (int tile = kSteps ? simt::cluster_rank() : 0; tile < kKeyTiles; tile += blocks) {
      simt::load_tile(stage_.inputs[tile], key_map(tile),
                      key_corner(args_, step, tile % Shape::kPanels), signals_.landed, blocks);
    }
  }

  SB_DEVICE void load_values(const Step& step) {
    if (!is_first_lane()) return;
    simt::load_tile(stage_.values(), args_.values, value_corner(step), signals_.landed);
    if (has_z()) simt::load_tile(stage_.spare(), args_.z, value_corner(step), signals_.landed);
  }

  SB_DEVICE void write_outputs(const Step& step) const {
    if (step.outputs() < kChunkTokens) {
      SB_PROBE("chunks.hopper.short_step");
      write_rows<simt::kWarpSize, true>(stage_.values(), args_.tensors.out, value_corner(step),
                                        step.outputs());
    } else if (is_first_lane()) {
      SB_PROBE("chunks.hopper.whole_step");
      simt::store_tile(stage_.values(), args_.out, value_corner(step));
    }
  }

  SB_DEVICE void clear_past(int count) {
    SB_UNROLL_BY(1)
    for (int tile = 0; tile < tiles(); ++tile)
      clear_rows<simt::kWarpSize>(stage_.inputs[tile], count);
    simt::publish_to_bulk();
  }

  SB_DEVICE void hand_on(int bytes_to_come) {
    simt::sync_warp();
    if (is_first_lane()) simt::arrive(kPrepares ? signals_.fed : signals_.ready, bytes_to_come);
  }

  const HopperArgs<Rule>& args_;
  int number_;
  Stage<Shape>& stage_;
  Signals& signals_;
};

}  // namespace samebits::recurrent::chunked

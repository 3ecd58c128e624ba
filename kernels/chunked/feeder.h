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
  static constexpr int kSlices = kSteps ? Shape::kSteppers : 0;
  static constexpr int kTileBytes = sizeof(Tile);
  static constexpr int kKeyBytes = kKeyTiles * kTileBytes;

 public:
  SB_DEVICE Feeder(const HopperArgs<Rule>& args, int stage)
      : args_(args),
        number_(stage),
        stage_(Ring<Shape>::of_block().stages[stage]),
        signals_(Ring<Shape>::of_block().signals[stage]) {}

  SB_DEVICE void run() {
    Walk<Rule> walk(args_, kSteps ? simt::cluster_rank() : 0);
    GateFinder<Rule> gates(args_, kStages * kChunkTokens);
    for (int round = 0;; ++round) {
      Step step = walk.next(round == 0 ? number_ : kStages - 1);
      // This much can be done while the stage is still in use.
      if (kSteps && !step.is_end()) prefetch(step);
      if (kPrepares && !step.is_end()) gates.find(step);
      if (round > 0) simt::await(kSteps ? signals_.stepped : signals_.read, round - 1);
      feed(step, gates, round);
      // A round must be awaited before the next begins, and a stepper mostly has no need to.
      if constexpr (!kPrepares) simt::await(signals_.fed, round);
      if (step.is_end()) return;
    }
  }

 private:
  static SB_DEVICE bool is_first_lane() { return simt::lane() == 0; }
  [[nodiscard]] SB_DEVICE bool has_z() const {
    return Rule::kTakesZ && args_.tensors.z.data != nullptr;
  }
  [[nodiscard]] SB_DEVICE int value_tiles() const { return kSlices + (has_z() ? 1 : 0); }
  [[nodiscard]] SB_DEVICE const simt::TileMap& key_map(int tile) const {
    return tile < Shape::kPanels ? args_.keys : args_.queries;
  }

  SB_DEVICE void prefetch(const Step& step) const {
    if (is_first_lane()) {
      SB_UNROLL
      for (int slice = 0; slice < kSlices; ++slice)
        simt::prefetch_tile(args_.values, value_corner(step, slice));
    }
    if (step.read_slot < 0) return;
    const Output<4>& pool = args_.tensors.pools.state;
    const int rows = std::min(args_.value_dim - step.first_row, args_.block_rows);
    prefetch_rows(pool, step.read_slot, step.head * args_.value_dim + step.first_row, rows);
  }

  SB_DEVICE void feed(const Step& step, const GateFinder<Rule>& gates, int round) {
    const bool is_whole = step.count == kChunkTokens;
    simt::Signal& first_use = kPrepares ? signals_.fed : signals_.ready;
    if (!step.is_end()) load_keys(step, is_whole ? first_use : signals_.landed);

    const Step last = round > 0 ? stage_.step : Step{};
    simt::sync_warp();
    if (is_first_lane()) stage_.step = step;
    if constexpr (kPrepares) gates.write(stage_.decays[round % 2]);
    if (is_whole) {
      feed_whole(step, last);
    } else {
      feed_short(step, last);
    }
  }

  /// The copies go straight to those who wait for them.
  SB_DEVICE void feed_whole(const Step& step, const Step& last) {
    tell(signals_.fed, kPrepares ? kKeyBytes : 0);
    if constexpr (kSteps) {
      write_outputs(last);
      load_values(step, signals_.ready);
      tell(signals_.ready,
           value_tiles() * kTileBytes + (kPrepares ? 0 : kKeyBytes + Stage<Shape>::kPreparedBytes));
    }
  }

  SB_DEVICE void feed_short(const Step& step, const Step& last) {
    if constexpr (kSteps) write_outputs(last);
    if (!step.is_end()) {
      if constexpr (kSteps) load_values(step, signals_.landed);
      tell(signals_.landed, kKeyBytes + value_tiles() * kTileBytes);
      simt::await(signals_.landed, short_steps_++);
      clear_past(step.count);
    }
    tell(signals_.fed, 0);
    if constexpr (kSteps)
      tell(signals_.ready, kPrepares || step.is_end() ? 0 : Stage<Shape>::kPreparedBytes);
  }

  SB_DEVICE void load_keys(const Step& step, simt::Signal& signal) {
    if (!is_first_lane()) return;
    const int blocks = kSteps ? args_.item_blocks : 1;
    for (int tile = kSteps ? simt::cluster_rank() : 0; tile < kKeyTiles; tile += blocks) {
      simt::load_tile(stage_.inputs[tile], key_map(tile),
                      key_corner(args_, step, tile % Shape::kPanels), signal, blocks);
    }
  }

  SB_DEVICE void load_values(const Step& step, simt::Signal& signal) {
    simt::sync_warp();  // Other lanes may still be reading the outputs.
    if (!is_first_lane()) return;
    SB_UNROLL
    for (int slice = 0; slice < kSlices; ++slice)
      simt::load_tile(stage_.values(slice), args_.values, value_corner(step, slice), signal);
    if (has_z()) simt::load_tile(stage_.spare(), args_.z, value_corner(step), signal);
  }

  SB_DEVICE void write_outputs(const Step& step) const {
    SB_UNROLL_BY(1)
    for (int slice = 0; slice < kSlices; ++slice) {
      if (step.outputs() < kChunkTokens) {
        SB_PROBE("chunks.hopper.short_step");
        write_rows<simt::kWarpSize, true>(stage_.values(slice), args_.tensors.out,
                                          value_corner(step, slice), step.outputs());
      } else if (is_first_lane()) {
        SB_PROBE("chunks.hopper.whole_step");
        simt::store_tile(stage_.values(slice), args_.out, value_corner(step, slice));
      }
    }
  }

  SB_DEVICE void clear_past(int count) {
    SB_UNROLL_BY(1)
    for (int tile = 0; tile < kKeyTiles + value_tiles(); ++tile)
      clear_rows<simt::kWarpSize>(stage_.inputs[tile], count);
    simt::publish_to_bulk();
  }

  static SB_DEVICE void tell(simt::Signal& signal, int bytes_to_come) {
    simt::sync_warp();
    if (is_first_lane()) simt::arrive(signal, bytes_to_come);
  }

  const HopperArgs<Rule>& args_;
  int number_;
  Stage<Shape>& stage_;
  Signals& signals_;
  int short_steps_ = 0;
};

}  // namespace samebits::recurrent::chunked

// The part of a step that depends on the state. Every matrix is held transposed, with a row for
// each of the state's, so that each product's result can be the next one's operand from registers.
#pragma once

#include "kernels/chunked/products.h"
#include "kernels/chunked/slice.h"
#include "numerics/functions.h"

namespace samebits::recurrent::chunked {

template <class Shape>
class Stepper {
  using Format = typename Shape::Format;
  static constexpr int kPanels = Shape::kPanels;

 public:
  SB_DEVICE Stepper(const Args<typename Shape::Rule>& args, Seat seat)
      : args_(args), seat_(seat), state_(args, seat) {}

  /// Calls `release` once it has done with the stage.
  template <class Release>
  SB_DEVICE void take(Stage<Shape>& stage, const Step& step, Release release) {
    // A computed index keeps this out of the registers.
    std::array<decltype(state_.panels), 2> parked;
    if (step.read_slot != Step::kGoesOn) state_.load(step);
    if (step.is_aside) {
      SB_PROBE("chunks.step.aside");
      parked[simt::opaque(0)] = state_.panels;
    }
    if (step.count > 0) advance(stage, step.skip);
    release();
    state_.end_chunk();
    if (step.save_slot >= 0) state_.save(step);
    if (step.is_aside) state_.panels = parked[simt::opaque(0)];
  }

 private:
  /// The order keeps the tensor cores busy: most other work runs beside a product.
  SB_DEVICE void advance(Stage<Shape>& stage, float skip) {
    std::array<Strip, kPanels> narrow_state;
    SB_UNROLL
    for (int panel = 0; panel < kPanels; ++panel)
      narrow_state[panel] = narrowed<Format>(state_.panels[panel]);
    Panel u;
    Panel out;
    if constexpr (Shape::kPredicts) start_dots<Shape>(u, narrow_state, stage.keys());
    start_dots<Shape>(out, narrow_state, stage.queries());
    Strip values = load_columns(stage.values());
    decay(stage.factors.decay);

    Strip faded;
    if constexpr (Shape::kPredicts) {
      finish<Shape, kPanels>(u);
      values = residuals(values, u, stage.factors.recall);
      start<Shape, true>(u, values, stage.mixers[1], false);
      finish<Shape, 1>(out);
      scale(out, stage.factors.carry);
      finish<Shape, 0>(u);
      values = narrowed<Format>(u);
    } else {
      SB_UNROLL
      for (int block = 0; block < kTileBlocks; ++block) u[block] = widened<Format>(values[block]);
      faded = scaled(u, stage.factors.fade);
      finish<Shape, 0>(out);
      scale(out, stage.factors.carry);
      add_skip(out, u, skip);
    }
    start<Shape, true>(out, values, stage.mixers[0], true);
    if constexpr (Shape::kPredicts) faded = scaled(u, stage.factors.fade);
    SB_UNROLL
    for (int panel = 0; panel < kPanels; ++panel)
      start<Shape, false>(state_.panels[panel], faded, stage.keys()[panel], true);

    finish<Shape, kPanels>(out);
    write_outputs(out, stage);
    SB_UNROLL
    for (Panel& panel : state_.panels) finish<Shape, 0>(panel);
  }

  /// The warp's 16 columns of the tile, as rows.
  [[nodiscard]] SB_DEVICE Strip load_columns(const Tile& tile) const {
    Strip strip;
    SB_UNROLL
    for (int block = 0; block < kTileBlocks; ++block)
      strip[block] = simt::load_block<true>(tile, block, seat_.warp);
    return strip;
  }

  SB_DEVICE void decay(float factor) {
    state_.for_each_block([&](Sums& sums, int /*column*/) {
      SB_UNROLL
      for (float& element : sums) element *= factor;
    });
  }

  SB_DEVICE void scale(Panel& sums, const ByColumn& factors) const {
    SB_UNROLL
    for (int block = 0; block < kTileBlocks; ++block)
      sums[block] = times(sums[block], factors.of_block(block, seat_.lane));
  }

  [[nodiscard]] SB_DEVICE Strip scaled(Panel sums, const ByColumn& factors) const {
    scale(sums, factors);
    return narrowed<Format>(sums);
  }

  [[nodiscard]] SB_DEVICE Strip residuals(Strip values, const Panel& predicted,
                                          const ByColumn& recall) const {
    SB_UNROLL
    for (int block = 0; block < kTileBlocks; ++block) {
      const Sums factors = recall.of_block(block, seat_.lane);
      Sums rest = widened<Format>(values[block]);
      SB_UNROLL
      for (int element = 0; element < 8; ++element)
        rest[element] = fmaf(factors[element], predicted[block][element], rest[element]);
      values[block] = narrowed<Format>(rest);
    }
    return values;
  }

  static SB_DEVICE void add_skip(Panel& out, const Panel& values, float skip) {
    SB_UNROLL
    for (int index = 0; index < 8 * kTileBlocks; ++index) {
      float& sum = out[index / 8][index % 8];
      sum = fmaf(skip, values[index / 8][index % 8], sum);
    }
  }

  SB_DEVICE void write_outputs(const Panel& out, Stage<Shape>& stage) const {
    Strip narrow = narrowed<Format>(out);
    if (Shape::Rule::kTakesZ && args_.tensors.z.data != nullptr) {
      SB_PROBE("chunks.out.gated");
      const Strip z = load_columns(stage.spare());
      SB_UNROLL
      for (int block = 0; block < kTileBlocks; ++block) {
        Sums gates = widened<Format>(z[block]);
        SB_UNROLL
        for (float& gate : gates) gate = numerics::silu(gate);
        narrow[block] = narrowed<Format>(times(out[block], gates));
      }
    }
    SB_UNROLL
    for (int block = 0; block < kTileBlocks; ++block)
      simt::store_block<true>(stage.values(), block, seat_.warp, narrow[block]);
  }

  const Args<typename Shape::Rule>& args_;
  Seat seat_;
  Slice<Shape> state_;
};

}  // namespace samebits::recurrent::chunked

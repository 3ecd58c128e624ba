// The part of a step that depends on the state. Every matrix is held transposed, with a row for
// each of the state's, so that each product's result can be the next one's operand from registers.
#pragma once

#include "kernels/chunked/products.h"
#include "kernels/chunked/slice.h"
#include "kernels/simt/bulk.h"
#include "numerics/functions.h"

namespace samebits::recurrent::chunked {

template <class Shape>
class Stepper {
  using Format = typename Shape::Format;
  static constexpr int kPanels = Shape::kPanels;
  /// Of the state, updated while the outputs are written.
  static constexpr int kLatePanels = kPanels / 2;
  static constexpr bool kIsRoomy = Shape::kTeam == Team::kSpread || Shape::kTeam == Team::kSingle;

 public:
  SB_DEVICE Stepper(const Args<typename Shape::Rule>& args, Seat seat, int number = 0)
      : args_(args), seat_(seat), number_(number), state_(args, seat, number) {}

  /// Takes every step that `source` has. A step is `announced` before its `stage` is ready, so that
  /// a state can load meanwhile. `release` says that the stage has the outputs.
  template <class Source>
  SB_DEVICE void run(Source& source) {
    // A computed index keeps this out of the registers.
    std::array<decltype(state_.panels), 2> parked;
    Step step;
    for (bool is_taken = true;;) {
      if (is_taken) step = source.announced();
      if (step.is_end()) return;
      if (step.read_slot != Step::kGoesOn) state_.load(step);
      // No product is in flight, but ptxas cannot tell, and would wait in a worse place.
      finish<Shape, 0>(state_.panels);
      if (step.is_aside) {
        SB_PROBE("chunks.step.aside");
        parked[simt::opaque(0)] = state_.panels;
      }
      is_taken = take_steps(source, step);
      if (!is_taken) continue;
      state_.end_chunk();
      if (step.save_slot >= 0) state_.save(step);
      if (step.is_aside) state_.panels = parked[simt::opaque(0)];
    }
  }

 private:
  /// Takes `step`, and goes on for as long as the state needs nothing between steps. Most stay in
  /// this loop, whose code is short and has no gaps. Returns whether it took the one left in
  /// `step`.
  template <class Source>
  SB_DEVICE bool take_steps(Source& source, Step& step) {
    const bool has_plain_steps = Shape::kHopper && !state_.changes_at_end_of_chunk();
    source.await_stage();
    if (step.count == 0) {
      source.release();
      return true;
    }
    do {
      advance(source.stage(), step.skip);
      source.release();
      if (step.save_slot >= 0 || !has_plain_steps) return true;
      source.await_stage();
      step = source.stage().step;
    } while (step.is_plain());
    return false;
  }

  /// A number for each token. A load queues up behind the products started before it, so a group
  /// with registers to spare loads these well ahead.
  class Columns {
   public:
    SB_DEVICE Columns(const ByColumn& source, int lane) : source_(source), lane_(lane) {
      SB_UNROLL
      for (int block = 0; block < kTileBlocks && kIsRoomy; ++block)
        loaded_[block] = source.of_block(block, lane);
    }
    SB_DEVICE Sums operator[](int block) const {
      return kIsRoomy ? loaded_[block] : source_.of_block(block, lane_);
    }

   private:
    const ByColumn& source_;
    int lane_;
    Panel loaded_;
  };

  SB_DEVICE void advance(Stage<Shape>& stage, float skip) {
    Panel out;
    if constexpr (Shape::kPredicts) {
      start_gdn(stage, out);
    } else {
      start_mamba2(stage, out, skip);
    }
    finish<Shape, kLatePanels>(out);
    write_outputs(out, stage);
    if constexpr (Shape::kHopper) simt::publish_to_bulk();
    finish<Shape, 0>(state_.panels);
  }

  // The order of the next two keeps the tensor cores busy: most other work runs beside a product.

  SB_DEVICE void start_gdn(Stage<Shape>& stage, Panel& out) {
    constexpr int kEarly = kIsRoomy ? kPanels / 2 : 0;
    const float factor = stage.factors.decay;
    const Columns recall(stage.factors.recall, seat_.lane);
    Strip values = load_columns(stage.values(number_));
    std::array<Strip, kPanels> narrow_state = state_.narrowed();
    Panel predicted;
    start_dots<Shape, 0, kPanels>(predicted, narrow_state, stage.keys());
    start_dots<Shape, 0, kEarly>(out, narrow_state, stage.queries());
    decay(factor);

    finish<Shape, kEarly>(predicted);
    const Columns fade(stage.factors.fade, seat_.lane);
    const Columns carry(stage.factors.carry, seat_.lane);
    values = residuals(values, predicted, recall);
    Panel u;
    if constexpr (kIsRoomy) start<Shape, true>(u, values, stage.mixers[1], false);
    start_dots<Shape, kEarly, kPanels>(out, narrow_state, stage.queries());
    if constexpr (!kIsRoomy) {
      finish<Shape, 0>(out);
      start<Shape, true>(u, values, stage.mixers[1], false);
      scale(out, carry);
    }

    finish<Shape, kIsRoomy ? kPanels - kEarly : 0>(u);
    faded_ = scaled(u, fade);
    update<0, kPanels - kLatePanels>(stage);
    mixed_ = narrowed<Format>(u);
    if constexpr (kIsRoomy) {
      finish<Shape, kPanels - kLatePanels>(out);
      scale(out, carry);
    }
    start<Shape, true>(out, mixed_, stage.mixers[0], true);
    update<kPanels - kLatePanels, kPanels>(stage);
  }

  SB_DEVICE void start_mamba2(Stage<Shape>& stage, Panel& out, float skip) {
    const float factor = stage.factors.decay;
    const Columns fade(stage.factors.fade, seat_.lane);
    const Columns carry(stage.factors.carry, seat_.lane);
    mixed_ = load_columns(stage.values());
    std::array<Strip, kPanels> narrow_state = state_.narrowed();
    start_dots<Shape, 0, kPanels>(out, narrow_state, stage.queries());
    decay(factor);
    Panel values;
    SB_UNROLL
    for (int block = 0; block < kTileBlocks; ++block)
      values[block] = widened<Format>(mixed_[block]);
    faded_ = scaled(values, fade);
    update<0, kPanels - kLatePanels>(stage);

    finish<Shape, kPanels - kLatePanels>(out);
    scale(out, carry);
    add_skip(out, values, skip);
    start<Shape, true>(out, mixed_, stage.mixers[0], true);
    update<kPanels - kLatePanels, kPanels>(stage);
  }

  template <int kFirst, int kEnd>
  SB_DEVICE void update(const Stage<Shape>& stage) {
    SB_UNROLL
    for (int panel = kFirst; panel < kEnd; ++panel)
      start<Shape, false>(state_.panels[panel], faded_, stage.keys()[panel], true);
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
    // If it were put off, other values would get the state's registers meanwhile.
    SB_UNROLL
    for (Panel& panel : state_.panels) simt::settle(panel);
    simt::keep_order();
  }

  SB_DEVICE void scale(Panel& sums, const Columns& factors) const {
    SB_UNROLL
    for (int block = 0; block < kTileBlocks; ++block)
      sums[block] = times(sums[block], factors[block]);
  }

  [[nodiscard]] SB_DEVICE Strip scaled(Panel sums, const Columns& factors) const {
    scale(sums, factors);
    return narrowed<Format>(sums);
  }

  [[nodiscard]] SB_DEVICE Strip residuals(Strip values, const Panel& predicted,
                                          const Columns& recall) const {
    SB_UNROLL
    for (int block = 0; block < kTileBlocks; ++block) {
      const Sums factors = recall[block];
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
      simt::store_block<true>(stage.values(number_), block, seat_.warp, narrow[block]);
  }

  const Args<typename Shape::Rule>& args_;
  Seat seat_;
  int number_;
  Slice<Shape> state_;
  // Operands, which must last as long as their products.
  Strip mixed_ = {};
  Strip faded_ = {};
};

}  // namespace samebits::recurrent::chunked

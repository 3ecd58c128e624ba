// The chunked scan for any GPU, size and layout. One group does each part of a step in turn.
#pragma once

#include "kernels/chunked/prepare.h"
#include "kernels/chunked/stepper.h"
#include "kernels/chunked/tiles.h"
#include "kernels/chunked/walk.h"

namespace samebits::recurrent::chunked {

template <class Rule>
struct PortableArgs : Args<Rule> {
  bool is_packed;  ///< Every activation lies in aligned runs of 8.
};

template <bool kPacked, class Shape>
SB_DEVICE void read_inputs(const Args<typename Shape::Rule>& args, const Step& step,
                           Stage<Shape>& stage) {
  constexpr int kKeyTiles = Stage<Shape>::kKeyTiles;
  const ScanTensors& tensors = args.tensors;
  const int tiles = kKeyTiles + (tensors.z.data != nullptr ? 2 : 1);
  SB_UNROLL_BY(1)
  for (int tile = 0; tile < tiles; ++tile) {
    const bool is_key = tile < kKeyTiles;
    const Input<3>& keys = tile < Shape::kPanels ? tensors.key : tensors.query;
    const Input<3>& values = tile == kKeyTiles ? tensors.value : tensors.z;
    const Input<3>& array = is_key ? keys : values;
    read_rows<simt::kGroupThreads, kPacked>(
        stage.inputs[tile], array,
        is_key ? key_corner(args, step, tile % Shape::kPanels) : value_corner(step), step.count);
  }
}

/// Loads and prepares each step when it is asked for.
template <class Shape>
class OwnSteps {
  using Rule = typename Shape::Rule;

 public:
  SB_DEVICE OwnSteps(const PortableArgs<Rule>& args, Seat seat)
      : args_(args), seat_(seat), walk_(args, 0), gates_(args, kChunkTokens) {}

  static SB_DEVICE Stage<Shape>& stage() {
    return *reinterpret_cast<Stage<Shape>*>(simt::shared_memory());
  }

  SB_DEVICE Step announced() {
    step_ = walk_.next();
    if (!step_.is_end()) gates_.find(step_);
    return step_;
  }

  SB_DEVICE void await_stage() {
    if (args_.is_packed) {
      SB_PROBE("chunks.portable.packed");
      read_inputs<true>(args_, step_, stage());
    } else {
      SB_PROBE("chunks.portable.scalar");
      read_inputs<false>(args_, step_, stage());
    }
    if (seat_.warp == 0) gates_.write(stage().decays[0]);
    simt::sync_block();

    Preparer<Shape> preparer(args_.rule, seat_);
    preparer.read(stage(), stage().decays[0], [] {});
    preparer.solve(stage());
    preparer.write(stage());
    simt::sync_block();
  }

  /// Each thread writes out the runs that it will fill next, so no barrier is needed in between.
  SB_DEVICE void release() const {
    simt::sync_block();
    const Output<3>& out = args_.tensors.out;
    if (args_.is_packed) {
      write_rows<simt::kGroupThreads, true>(stage().values(), out, value_corner(step_),
                                            step_.outputs());
    } else {
      write_rows<simt::kGroupThreads, false>(stage().values(), out, value_corner(step_),
                                             step_.outputs());
    }
  }

 private:
  const PortableArgs<Rule>& args_;
  Seat seat_;
  Walk<Rule> walk_;
  GateFinder<Rule> gates_;
  Step step_;
};

template <class Shape>
SB_KERNEL(simt::kGroupThreads)
void portable(SB_IN_PLACE const PortableArgs<typename Shape::Rule> args) {
  simt::begin_beside(args.batch.follows);
  const Seat seat = Seat::own();
  OwnSteps<Shape> steps(args, seat);
  Stepper<Shape>(args, seat).run(steps);
  simt::end_beside(args.batch.follows);
}

}  // namespace samebits::recurrent::chunked

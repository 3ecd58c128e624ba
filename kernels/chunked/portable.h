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
    const Input<3>& array = is_key ? (tile < Shape::kPanels ? tensors.key : tensors.query)
                                   : (tile == kKeyTiles ? tensors.value : tensors.z);
    read_rows<simt::kGroupThreads, kPacked>(
        stage.inputs[tile], array,
        is_key ? key_corner(args, step, tile % Shape::kPanels) : value_corner(step), step.count);
  }
}

template <class Shape>
SB_KERNEL(simt::kGroupThreads)
void portable(SB_IN_PLACE const PortableArgs<typename Shape::Rule> args) {
  simt::admit_later_work();
  auto& stage = *reinterpret_cast<Stage<Shape>*>(simt::shared_memory());
  const Seat seat = Seat::own();
  Walk<typename Shape::Rule> walk(args, 0);
  Stepper<Shape> stepper(args, seat);
  for (Step step = walk.next(); !step.is_end(); step = walk.next()) {
    StepGates gates;
    gates.find(args.rule, step);
    if (args.is_packed) {
      SB_PROBE("chunks.portable.packed");
      read_inputs<true>(args, step, stage);
    } else {
      SB_PROBE("chunks.portable.scalar");
      read_inputs<false>(args, step, stage);
    }
    if (seat.warp == 0) gates.write(stage.decays);
    simt::sync_block();

    Preparer<Shape> preparer(args.rule, seat);
    preparer.read(stage);
    preparer.solve(stage);
    preparer.write(stage);
    simt::sync_block();

    stepper.take(stage, step, [] { simt::sync_block(); });
    // Each thread writes out the runs that it will fill next, so no barrier is needed in between.
    const Output<3>& out = args.tensors.out;
    if (args.is_packed) {
      write_rows<simt::kGroupThreads, true>(stage.values(), out, value_corner(step),
                                            step.outputs());
    } else {
      write_rows<simt::kGroupThreads, false>(stage.values(), out, value_corner(step),
                                             step.outputs());
    }
  }
  simt::await_earlier_work();
}

}  // namespace samebits::recurrent::chunked

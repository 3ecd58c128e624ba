// The chunked scan on sm_90a. Warps feed, prepare and step different stages of a ring at once.
#pragma once

#include "kernels/chunked/feeder.h"
#include "kernels/chunked/prepare.h"
#include "kernels/chunked/stepper.h"

namespace samebits::recurrent::chunked {

template <class Shape>
inline constexpr int kHopperThreads =
    (Ring<Shape>::kPreparesApart ? 1 + kStages : 3) * simt::kGroupThreads;

template <class Shape>
SB_DEVICE void set_up_signals(int slices) {
  if (simt::thread_index() < kStages) {
    Signals& signals = Ring<Shape>::of_block().signals[simt::thread_index()];
    simt::init(signals.landed, 1);
    simt::init(signals.fed, 1);
    simt::init(signals.read, 1);
    simt::init(signals.ready, Ring<Shape>::kPreparesApart ? 1 : simt::kGroupWarps);
    simt::init(signals.stepped, slices * simt::kGroupWarps);
  }
  simt::sync_cluster();
}

/// The stages in turn, with the round of each.
struct Turn {
  int stage = 0;
  int round = 0;

  SB_DEVICE void next() {
    if (++stage < kStages) return;
    stage = 0;
    ++round;
  }
};

template <class Shape>
SB_DEVICE void step_stages(const Args<typename Shape::Rule>& args) {
  auto& ring = Ring<Shape>::of_block();
  const Seat seat = Seat::own();
  const int blocks = simt::cluster_blocks();
  Stepper<Shape> stepper(args, seat);
  for (Turn turn;; turn.next()) {
    Signals& signals = ring.signals[turn.stage];
    simt::await(signals.ready, turn.round);
    const Step step = ring.stages[turn.stage].step;
    if (step.is_end()) return;
    stepper.take(ring.stages[turn.stage], step, [&] {
      simt::publish_to_bulk();
      simt::sync_warp();
      if (seat.lane < blocks) simt::arrive_at(signals.stepped, seat.lane);
    });
  }
}

/// For the block's own stepper.
template <class Shape>
SB_DEVICE void prepare_stages(const Args<typename Shape::Rule>& args) {
  auto& ring = Ring<Shape>::of_block();
  const Seat seat = Seat::own();
  bool is_end = false;
  for (Turn turn; !is_end; turn.next()) {
    Stage<Shape>& stage = ring.stages[turn.stage];
    simt::await(ring.signals[turn.stage].fed, turn.round);
    is_end = stage.step.is_end();
    if (!is_end) {
      Preparer<Shape> preparer(args.rule, seat);
      preparer.read(stage);
      preparer.solve(stage);
      preparer.write(stage);
      simt::publish_to_bulk();
    }
    simt::sync_warp();
    if (seat.lane == 0) simt::arrive(ring.signals[turn.stage].ready);
  }
}

/// One stage, for the steppers of the other blocks.
template <class Shape>
SB_DEVICE void prepare_and_send(const Args<typename Shape::Rule>& args, int number) {
  Stage<Shape>& stage = Ring<Shape>::of_block().stages[number];
  Signals& signals = Ring<Shape>::of_block().signals[number];
  const Seat seat = Seat::own();
  for (int round = 0;; ++round) {
    simt::await(signals.fed, round);
    if (stage.step.is_end()) return;
    Preparer<Shape> preparer(args.rule, seat);
    preparer.read(stage);
    if (seat.warp == 0 && seat.lane == 0) simt::arrive(signals.read);
    preparer.solve(stage);
    // This shows both that the last copies have left here, and that there is room for the next.
    if (round > 0) simt::await(signals.stepped, round - 1);
    preparer.write(stage);
    simt::publish_to_bulk();
    simt::sync_group();
    if (seat.warp == 0 && seat.lane < args.item_slices)
      simt::send(stage.mixers, Stage<Shape>::kPreparedBytes, signals.ready, seat.lane);
  }
}

template <class Shape, bool kPrepares, bool kSteps>
SB_DEVICE void feed_stages(const HopperArgs<typename Shape::Rule>& args) {
  const int stage = Seat::own().warp;
  if (stage < kStages) Feeder<Shape, kPrepares, kSteps>(args, stage).run();
}

/// Each group takes the registers that its role needs, out of 512 for one thread of each.
template <class Shape>
SB_DEVICE void play_role(const HopperArgs<typename Shape::Rule>& args) {
  constexpr bool kApart = Ring<Shape>::kPreparesApart;
  const auto group = static_cast<int>(simt::shuffle(simt::warp() / simt::kGroupWarps, 0));
  if constexpr (kApart) {
    if (simt::cluster_rank() == args.item_slices) {
      if (group == 0) {
        simt::give_up_registers<80>();
        feed_stages<Shape, true, false>(args);
      } else {
        simt::claim_registers<144>();
        prepare_and_send<Shape>(args, group - 1);
      }
      return;
    }
  }
  if (group == 0) {
    simt::give_up_registers<104>();
    feed_stages<Shape, !kApart, true>(args);
  } else if (group == 1) {
    simt::claim_registers<kApart ? 256 : 240>();
    step_stages<Shape>(args);
  } else if constexpr (kApart) {
    simt::give_up_registers<24>();
  } else {
    simt::give_up_registers<160>();
    prepare_stages<Shape>(args);
  }
}

template <class Shape>
SB_KERNEL(kHopperThreads<Shape>)
void hopper(SB_IN_PLACE const HopperArgs<typename Shape::Rule> args) {
  if constexpr (SB_HAS_GROUP_PRODUCTS) {
    simt::admit_later_work();
    set_up_signals<Shape>(args.item_slices);
    play_role<Shape>(args);
    simt::sync_cluster();  // Until here, other blocks may still signal or copy to this one.
    simt::await_earlier_work();
  }
}

}  // namespace samebits::recurrent::chunked

// The chunked scan on sm_90a. Warps feed, prepare and step different stages of a ring at once.
#pragma once

#include "kernels/chunked/feeder.h"
#include "kernels/chunked/prepare.h"
#include "kernels/chunked/stepper.h"

namespace samebits::recurrent::chunked {

template <class Shape>
inline constexpr int kHopperThreads = (Shape::kTeam == Team::kSingle ? 3 : 4) * simt::kGroupThreads;

/// The rank of the block that prepares for a stepping block. The first `stepping` blocks step.
SB_DEVICE int preparer_of(int rank, int stepping) {
  return simt::cluster_blocks() == 2 * stepping ? stepping + rank : stepping;
}

template <class Shape>
SB_DEVICE void set_up_signals(int stepping) {
  const bool serves_one =
      simt::cluster_rank() >= stepping && simt::cluster_blocks() == 2 * stepping;
  const int blocks = serves_one ? 1 : stepping;
  if (simt::thread_index() < kStages) {
    Signals& signals = Ring<Shape>::of_block().signals[simt::thread_index()];
    simt::init(signals.landed, 1);
    simt::init(signals.fed, 1);
    simt::init(signals.read, simt::kGroupWarps);
    simt::init(signals.ready, Ring<Shape>::kPreparesApart ? 1 : 1 + simt::kGroupWarps);
    simt::init(signals.stepped, blocks * Shape::kSteppers * simt::kGroupWarps);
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

/// What a stepper takes from the ring.
template <class Shape>
class RingSteps {
 public:
  SB_DEVICE explicit RingSteps(int stepping)
      : tells_a_block_(lane_ < stepping || (Ring<Shape>::kPreparesApart &&
                                            lane_ == preparer_of(simt::cluster_rank(), stepping))) {
  }

  [[nodiscard]] SB_DEVICE Stage<Shape>& stage() const { return ring_.stages[turn_.stage]; }

  [[nodiscard]] SB_DEVICE Step announced() const {
    simt::await(ring_.signals[turn_.stage].fed, turn_.round);
    return stage().step;
  }

  SB_DEVICE void await_stage() const { simt::await(ring_.signals[turn_.stage].ready, turn_.round); }

  SB_DEVICE void release() {
    simt::sync_warp();
    if (tells_a_block_) simt::arrive_at(ring_.signals[turn_.stage].stepped, lane_);
    turn_.next();
  }

 private:
  Ring<Shape>& ring_ = *reinterpret_cast<Ring<Shape>*>(simt::held_shared_memory());
  Turn turn_;
  /// From a shuffle, which keeps it in a register.
  int lane_ = static_cast<int>(simt::shuffle(simt::lane(), simt::lane()));
  bool tells_a_block_;
};

template <class Shape>
SB_DEVICE void step_stages(const Args<typename Shape::Rule>& args, int number) {
  RingSteps<Shape> steps(args.item_blocks);
  Stepper<Shape>(args, Seat::own(), number).run(steps);
}

/// For the block's own steppers.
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
      preparer.read(stage, stage.decays[turn.round % 2], [] {});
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
  // Lane n sends to block n.
  const bool is_sender = seat.warp == 0 && seat.lane < args.item_blocks &&
                         preparer_of(seat.lane, args.item_blocks) == simt::cluster_rank();
  for (int round = 0;; ++round) {
    simt::await(signals.fed, round);
    if (stage.step.is_end()) return;
    Preparer<Shape> preparer(args.rule, seat);
    preparer.read(stage, stage.decays[round % 2], [&] {
      simt::sync_warp();
      if (seat.lane == 0) simt::arrive(signals.read);
    });
    preparer.solve(stage);
    // This shows both that the last copies have left here, and that there is room for the next.
    if (round > 0) simt::await(signals.stepped, round - 1);
    preparer.write(stage);
    simt::publish_to_bulk();
    simt::sync_group();
    if (is_sender) simt::send(stage.mixers, Stage<Shape>::kPreparedBytes, signals.ready, seat.lane);
  }
}

template <class Shape, bool kPrepares, bool kSteps>
SB_DEVICE void feed_stages(const HopperArgs<typename Shape::Rule>& args) {
  const int stage = Seat::own().warp;
  if (stage < kStages) Feeder<Shape, kPrepares, kSteps>(args, stage).run();
}

// Each group takes the registers that its role needs, out of 512 for one thread of each.

template <class Shape>
SB_DEVICE void play_spread_role(const HopperArgs<typename Shape::Rule>& args, int group) {
  const bool prepares = simt::cluster_rank() >= args.item_blocks;
  if (prepares && group == 0) {
    simt::give_up_registers<80>();
    feed_stages<Shape, true, false>(args);
  } else if (prepares) {
    simt::claim_registers<144>();
    prepare_and_send<Shape>(args, group - 1);
  } else if (group == 0) {
    simt::give_up_registers<104>();
    feed_stages<Shape, false, true>(args);
  } else if (group == 1) {
    simt::claim_registers<256>();
    step_stages<Shape>(args, 0);
  } else {
    simt::give_up_registers<24>();
  }
}

template <class Shape>
SB_DEVICE void play_role(const HopperArgs<typename Shape::Rule>& args, int group) {
  constexpr bool kIsPair = Shape::kTeam == Team::kPair;
  if (group == 0) {
    simt::give_up_registers<kIsPair ? 40 : 104>();
    feed_stages<Shape, true, true>(args);
  } else if (group == 1) {
    simt::give_up_registers<kIsPair ? 120 : 144>();
    prepare_stages<Shape>(args);
  } else {
    simt::claim_registers<kIsPair ? 176 : 256>();
    step_stages<Shape>(args, kIsPair ? group - 2 : 0);
  }
}

template <class Shape>
SB_KERNEL(kHopperThreads<Shape>)
void hopper(SB_IN_PLACE const HopperArgs<typename Shape::Rule> args) {
  if constexpr (SB_HAS_GROUP_PRODUCTS) {
    if (simt::thread_index() == 0) {
      SB_UNROLL
      for (const simt::TileMap* map : {&args.keys, &args.queries, &args.values, &args.out})
        simt::prefetch_map(*map);
    }
    set_up_signals<Shape>(args.item_blocks);
    simt::begin_beside(args.batch.follows);
    const auto group = static_cast<int>(simt::shuffle(simt::warp() / simt::kGroupWarps, 0));
    if constexpr (Shape::kTeam == Team::kSpread) {
      play_spread_role<Shape>(args, group);
    } else {
      play_role<Shape>(args, group);
    }
    simt::sync_cluster();  // Until here, other blocks may still signal or copy to this one.
    simt::end_beside(args.batch.follows);
  }
}

}  // namespace samebits::recurrent::chunked

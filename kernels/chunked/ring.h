// What the roles of the Hopper kernel share: a ring of stages, and the signals that pass each on.
#pragma once

#include "kernels/chunked/stage.h"
#include "kernels/simt/bulk.h"

namespace samebits::recurrent::chunked {

inline constexpr int kStages = 3;

template <class Rule>
struct HopperArgs : Args<Rule> {
  simt::TileMap keys;
  simt::TileMap queries;
  simt::TileMap values;
  simt::TileMap z;
  simt::TileMap out;
};

/// Each but the first has one round for each use of its stage.
struct Signals {
  simt::Signal landed;   ///< The copies of a short step are in, for the feeder to clear their ends.
  simt::Signal fed;      ///< The step is known, and the stage can be prepared.
  simt::Signal read;     ///< A block that only prepares has done with the inputs.
  simt::Signal ready;    ///< The stage can be stepped.
  simt::Signal stepped;  ///< In every block that shares these keys, or that this one prepares for.
};

template <class Shape>
struct Ring {
  static constexpr bool kPreparesApart = Shape::kTeam == Team::kSpread;

  Stage<Shape> stages[kStages];
  Signals signals[kStages];

  static SB_DEVICE Ring& of_block() { return *reinterpret_cast<Ring*>(simt::shared_memory()); }
};

}  // namespace samebits::recurrent::chunked

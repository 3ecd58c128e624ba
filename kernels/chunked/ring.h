// What the roles of the Hopper kernel share: a ring of stages, and the signals that pass each on.
//
// A cluster takes an item. Each of its first blocks steps one slice, and they share the loads of
// keys and queries. GDN's preparing is as much work as a step, so one more block does it for all of
// them.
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

/// Each has one round for each use of its stage.
struct Signals {
  simt::Signal landed;   ///< The feeder's copies are in.
  simt::Signal fed;      ///< The stage can be prepared.
  simt::Signal read;     ///< A block that only prepares has done with the inputs.
  simt::Signal ready;    ///< The stage can be stepped.
  simt::Signal stepped;  ///< In every block of the cluster.
};

template <class Shape>
struct Ring {
  static constexpr bool kPreparesApart = Shape::kPredicts;

  Stage<Shape> stages[kStages];
  Signals signals[kStages];

  static SB_DEVICE Ring& of_block() { return *reinterpret_cast<Ring*>(simt::shared_memory()); }
};

}  // namespace samebits::recurrent::chunked

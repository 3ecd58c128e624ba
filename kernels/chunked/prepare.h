// The part of a step that does not depend on the state: P, T and the factors. Each warp of a group
// makes 16 rows of them.
//
// Keys and queries reach the tensor cores as they came. Their norms and beta scale rows and columns
// in fp32 instead, which saves two roundings and a pass over each.
#pragma once

#include "kernels/chunked/gates.h"
#include "kernels/chunked/invert.h"
#include "kernels/chunked/products.h"
#include "kernels/recurrent/probes.h"
#include "numerics/functions.h"

namespace samebits::recurrent::chunked {

/// Its steps are `read`, `solve` and `write`.
template <class Shape>
class Preparer {
  using Format = typename Shape::Format;
  using Rule = typename Shape::Rule;
  /// A number for each of the lane's two rows.
  using Pair = Floats<2>;

  /// A block of P, and the same block of the N that T comes from.
  struct Mixed {
    Fragment scores;
    Fragment links;
  };

 public:
  SB_DEVICE Preparer(const Rule& rule, Seat seat) : rule_(rule), seat_(seat) {}

  /// Calls `release` once the warp has done with the keys and queries.
  template <class Release>
  SB_DEVICE void read(Stage<Shape>& stage, Decays& decays, Release release) {
    Panel key_dots = {};
    Panel query_dots;
    if constexpr (Shape::kPredicts)
      start_dots<Shape>(key_dots, stage.keys(), stage.keys(), seat_.warp);
    start_dots<Shape>(query_dots, stage.queries(), stage.keys(), seat_.warp);
    if (rule_.normalises()) find_norms(stage, decays);
    const Run totals = totals_of(decays);
    const Sums weights = diagonal_weights(decays);
    find_fade(decays, totals);
    finish<Shape, 0>(query_dots);
    if constexpr (Shape::kPredicts) finish<Shape, 0>(key_dots);
    release();

    const Mixed diagonal = weigh<true>(weights, on_diagonal(query_dots), on_diagonal(key_dots));
    SB_UNROLL
    for (int block = kTileBlocks - 1; block >= 0; --block) {
      if (block == seat_.warp) scores_[block] = diagonal.scores;
      if (block >= seat_.warp) continue;
      const Mixed lower =
          weigh<false>(lower_weights(decays, totals, block), query_dots[block], key_dots[block]);
      scores_[block] = lower.scores;
      if constexpr (Shape::kPredicts)
        simt::store_block(stage.spare(), seat_.warp, block, lower.links);
    }
    if constexpr (Shape::kPredicts) {
      diagonal_ = invert_block(diagonal.links, seat_.lane);
      simt::store_block(stage.spare(), seat_.warp, seat_.warp, narrowed<F16>(diagonal_));
      simt::sync_group();
    }
  }

  SB_DEVICE void solve(Stage<Shape>& stage) {
    if constexpr (Shape::kPredicts)
      inverse_ = solve_row<Format>(stage.spare(), diagonal_, seat_.warp);
  }

  SB_DEVICE void write(Stage<Shape>& stage) const {
    SB_UNROLL
    for (int block = 0; block < kTileBlocks; ++block) {
      simt::store_block(stage.mixers[0], seat_.warp, block, scores_[block]);
      if constexpr (Shape::kPredicts)
        simt::store_block(stage.mixers[1], seat_.warp, block, inverse_[block]);
    }
    if (!owns_a_row()) return;
    const int token = seat_.row(own_half());
    if constexpr (Shape::kPredicts) stage.factors.recall[token] = own(reach_) * -own(key_scale_);
    stage.factors.carry[token] = own(reach_) * own(query_scale_);
    stage.factors.fade[token] = fade_;
    if (token == kTileSize - 1) stage.factors.decay = own(reach_);
  }

 private:
  // Four lanes share two rows. Where one will do, the first two take one each.
  [[nodiscard]] SB_DEVICE bool owns_a_row() const { return (seat_.lane & 2) == 0; }
  [[nodiscard]] SB_DEVICE int own_half() const { return seat_.lane & 1; }
  [[nodiscard]] SB_DEVICE float own(const Pair& pair) const {
    return own_half() == 0 ? pair[0] : pair[1];
  }

  SB_DEVICE void find_norms(const Stage<Shape>& stage, Decays& decays) {
    SB_PROBE("chunks.prepare.norms");
    const Pair key_squares = squares_of(stage.keys());
    const Pair query_squares = squares_of(stage.queries());
    // A zero row must not take the factor of 1000 that could overflow fp16.
    const auto factor = [](float squares) {
      return simt::select(squares == 0, 0, numerics::reciprocal_sqrt(squares + 1e-6F));
    };
    SB_UNROLL
    for (int half = 0; half < 2; ++half) {
      key_scale_[half] = factor(key_squares[half]);
      query_scale_[half] *= factor(query_squares[half]);
    }
    if (owns_a_row()) {
      decays.gain[seat_.row(own_half())] *= own(key_scale_);
      decays.leaving[seat_.row(own_half())] *= own(key_scale_);
    }
    simt::sync_group();
  }

  /// The diagonal of the warp's rows' product with themselves.
  [[nodiscard]] SB_DEVICE Pair squares_of(const Tile* tiles) const {
    Sums sums = {};
    SB_UNROLL
    for (int step = 0; step < Shape::kPanels * kTileBlocks; ++step) {
      const Fragment block =
          simt::load_block(tiles[step / kTileBlocks], seat_.warp, step % kTileBlocks);
      simt::multiply_add<Format>(sums, block, block);
    }
    const int row = seat_.lane / 4;
    const auto from_holder = [&](float even, float odd) {
      return numerics::float_of(
          simt::shuffle(numerics::bits_of(row % 2 == 0 ? even : odd), 4 * row + row / 2));
    };
    return {from_holder(sums[0], sums[1]), from_holder(sums[6], sums[7])};
  }

  static SB_DEVICE Run totals_of(const Decays& decays) {
    Run totals;
    SB_UNROLL
    for (int run = 0; run < kRuns; ++run) totals[run] = decays.entering[(run + 1) * kRunTokens - 1];
    return totals;
  }

  SB_DEVICE void find_fade(Decays& decays, const Run& totals) {
    const int token = seat_.row(own_half());
    fade_ = decay_between(totals, token / kRunTokens, kRuns) * decays.leaving[token];
  }

  /// A weight is a column's gain, times the decay from that token to the row's. This block starts
  /// `reach_`: the decay from before the runs done so far.
  SB_DEVICE Sums diagonal_weights(const Decays& decays) {
    Sums weights = decays.gain.of_block(seat_.warp, seat_.lane);
    const Sums leaving = decays.leaving.of_block(seat_.warp, seat_.lane);
    SB_UNROLL
    for (int half = 0; half < 2; ++half) {
      reach_[half] = decays.entering[seat_.row(half)];
      const Run run = run_of(decays, seat_.row(half));
      SB_UNROLL
      for (int side = 0; side < 2; ++side) {
        weights[6 * half + side] *=
            decay_between(run, simt::column_in_block(seat_.lane, side), seat_.lane / 4);
      }
    }
    weights[2] = reach_[1] * leaving[2];
    weights[3] = reach_[1] * leaving[3];
    reach_[1] *= decays.entering[seat_.warp * kBlockSize + kRunTokens - 1];
    return weights;
  }

  SB_DEVICE Sums lower_weights(const Decays& decays, const Run& totals, int block) {
    Sums weights = decays.leaving.of_block(block, seat_.lane);
    SB_UNROLL
    for (int pair = 3; pair >= 0; --pair) {
      float& reach = reach_[pair % 2];
      weights[2 * pair] *= reach;
      weights[2 * pair + 1] *= reach;
      reach *= totals[2 * block + pair / 2];
    }
    return weights;
  }

  /// On the diagonal, a row keeps the columns that lie at least `gap` before it.
  template <bool kOnDiagonal>
  [[nodiscard]] SB_DEVICE Sums weighted(Sums dots, const Pair& scales, const Sums& weights,
                                        int gap) const {
    SB_UNROLL
    for (int element = 0; element < 8; ++element) {
      if (Shape::kPredicts) dots[element] *= scales[element / 2 % 2];
      dots[element] *= weights[element];
      const int behind =
          simt::row_in_block(seat_.lane, element) - simt::column_in_block(seat_.lane, element);
      if (kOnDiagonal && behind < gap) dots[element] = 0;
    }
    return dots;
  }

  template <bool kOnDiagonal>
  [[nodiscard]] SB_DEVICE Mixed weigh(const Sums& weights, const Sums& query_dots,
                                      const Sums& key_dots) const {
    const Pair negated = {-key_scale_[0], -key_scale_[1]};
    return {narrowed<Format>(weighted<kOnDiagonal>(query_dots, query_scale_, weights, 0)),
            narrowed<F16>(weighted<kOnDiagonal>(key_dots, negated, weights, 1))};
  }

  [[nodiscard]] SB_DEVICE Sums on_diagonal(const Panel& dots) const {
    Sums picked = dots[0];
    SB_UNROLL
    for (int element = 8; element < 8 * kTileBlocks; ++element) {
      float& sum = picked[element % 8];
      sum = simt::select(element / 8 == seat_.warp, dots[element / 8][element % 8], sum);
    }
    return picked;
  }

  const Rule& rule_;
  Seat seat_;
  Pair key_scale_ = {1, 1};
  Pair query_scale_ = {rule_.query_scale(), rule_.query_scale()};
  Pair reach_ = {};
  float fade_ = 0;
  Sums diagonal_ = {};
  Strip scores_ = {};
  Strip inverse_ = {};
};

}  // namespace samebits::recurrent::chunked

// Guesses and verifies until the stages hold a row's winners, and then refines them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/collect.h"
#include "kernels/topk/guess.h"
#include "kernels/topk/kernel.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/refine.h"
#include "kernels/topk/window.h"

namespace samebits::topk {

SB_DEVICE int32_t* winners_of(const KernelArgs& args, const Team& team) {
  return team.shared<int32_t>(args.storage.chunks);
}

/// The block's slice of the row, in whole chunks that start on cache lines.
template <class Format>
SB_DEVICE Reader<Format> reader_for(const KernelArgs& args, const Team& team, Row<Format> row) {
  const int chunks = (row.length + row.skew() + kChunk - 1) / kChunk;
  const int span = share_of(chunks, team.blocks) * kChunk;
  const int begin = team.rank * span - row.skew();
  return {team,  team.shared<std::byte>(args.storage.chunks), args.depth, row,
          begin, std::min(begin + span, row.length)};
}

SB_DEVICE Vector<const int32_t> hints_of(const KernelArgs& args, int row) {
  if (!args.uses_hints) return {};
  if (args.hints.data != nullptr) return row_of(args.hints, request_of(args, row));
  const Vector<int32_t> prior = prior_of(args, row);
  return {prior.data, prior.size, prior.stride};
}

struct Outcome {
  bool is_done;
  Rung next;    ///< If it is not.
  Slots slots;  ///< If it is.
};

/// Verifies a guess, and if it holds, lists the block's winners. The reader has started.
template <class Format>
SB_DEVICE Outcome try_guess(const KernelArgs& args, Rung rung, const Guess& guess,
                            Reader<Format>& reader, Stage& stage, Team& team,
                            Histogram& histogram) {
  const auto k = static_cast<int>(args.out.columns);
  const auto [cut, reach] = guess;
  const Search search = {{cut.key, Keys<Format>::kNan - cut.key}, k, k, Search::shift_for(reach)};
  collect(reader, cut, search, team, stage, histogram);
  const Crossing crossing = histogram.cross<Scope::kRow>(k);

  const int admitted = crossing.above + crossing.inside;  // At least, unless it is too few.
  if (admitted < k) {
    SB_PROBE("topk.verify.too_few");
  } else if (crossing.inside >= static_cast<int>(kMostCounted)) {
    SB_PROBE("topk.verify.too_many");
  } else {
    SB_PROBE("topk.verify.accepted");
    return {true, rung, refine(search, crossing, team, stage, histogram, winners_of(args, team))};
  }
  return {false, rung_after(rung, admitted, k), {}};
}

/// Any layout, from any rung on. Inline, it would have the compiler prepare all of its paths before
/// the usual one could start.
template <class Format>
SB_OUT_OF_LINE Slots climb_ladder(const KernelArgs& args, int row_index, Row<Format> row,
                                  int blocks, Turns turns, Rung first) {
  Team team;
  team.blocks = blocks;
  team.turns = turns;
  Histogram histogram(team);
  Stage stage = Stage::of(team, args.storage);
  Reader<Format> reader = reader_for(args, team, row);
  const auto k = static_cast<int>(args.out.columns);
  const Vector<const int32_t> hints = hints_of(args, row_index);
  const bool skips = args.maxima.data != nullptr;

  Outcome outcome = {false, hints.data != nullptr ? first : std::max(first, Rung::kSample), {}};
  while (!outcome.is_done) {
    const Rung rung = outcome.next;
    const bool starts_early = !skips && rung != Rung::kRadix;
    const auto meanwhile = [&] {
      if (starts_early) reader.start();
    };
    const Guess guess =
        rung == Rung::kRadix
            ? radix_guess(reader, k, stage.capacity, team, histogram)
            : guess_from_evidence(rung, row, k, hints, stage, team, histogram, meanwhile);
    if (skips) reader.skip_below(guess.cut.key, row_of(args.maxima, row_index));
    if (!starts_early) reader.start();
    outcome = try_guess(args, rung, guess, reader, stage, team, histogram);
  }
  return outcome.slots;
}

/// Lists this block's winners.
template <class Format>
SB_DEVICE Slots select(const KernelArgs& args, int row_index, const Row<Format>& row, Team& team) {
  Outcome outcome = {false, args.is_radix ? Rung::kRadix : Rung::kMostHints, {}};
  if (args.is_usual) {
    Histogram histogram(team);
    Stage stage = Stage::of(team, args.storage);
    Reader<Format> reader = reader_for(args, team, Row<Format>{row.scores, 1, row.length});
    const Guess guess =
        guess_from_dense_sample(reader, static_cast<int>(args.out.columns), stage, team, histogram);
    outcome = try_guess(args, Rung::kSample, guess, reader, stage, team, histogram);
    if (outcome.is_done) return outcome.slots;
  }
  return climb_ladder(args, row_index, row, team.blocks, team.turns, outcome.next);
}

}  // namespace samebits::topk

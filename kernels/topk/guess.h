// Proposes cuts, each from other evidence than the last:
//
//   most hints -> all hints -> a sample -> a second sample -> radix
//
// An engine is the rung that it starts on. Radix counts the whole row, so it cannot miss.
// Every block of a row reads the same sample, and so reaches the same cut without talking.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/cut.h"
#include "kernels/topk/evidence.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/reader.h"
#include "kernels/topk/sampling.h"

namespace samebits::topk {

struct Guess {
  Cut cut;
  uint32_t reach;  ///< How far above the cut's key the K-th is likely to be, at most.
};

enum class Rung : uint8_t { kMostHints, kAllHints, kSample, kSecondSample, kRadix };

/// The rung to try after a cut has admitted fewer than K scores, or more than a stage holds.
SB_DEVICE Rung rung_after(Rung rung, int admitted, int k) {
  if (rung == Rung::kMostHints && admitted < k && admitted >= k / 2) {
    SB_PROBE("topk.guess.all_hints");
    return Rung::kAllHints;
  }
  if (rung < Rung::kSample) {
    SB_PROBE("topk.guess.sample_after_hints");
    return Rung::kSample;
  }
  if (rung == Rung::kSample) {
    SB_PROBE("topk.guess.second_sample");
    return Rung::kSecondSample;
  }
  SB_PROBE("topk.guess.radix_after_sample");
  return Rung::kRadix;
}

template <class Format>
SB_DEVICE Guess radix_guess(Reader<Format>& reader, int k, int capacity, const Team& team,
                            Histogram& histogram) {
  constexpr Range kAll = {Keys<Format>::kLowest, Keys<Format>::kNan - Keys<Format>::kLowest};
  simt::sync_block();                                // The histogram is set up.
  const Search search = {kAll, k, capacity - kRun};  // A run takes all of its ties or none.
  const Cut cut = find_cut<Scope::kRow>(reader, reader.row.length, search, team, histogram);
  return {cut, cut.last_tie == Cut::kAllTies ? (1U << Format::kMantissaBits) - 1 : 0};
}

/// Most keys are spent on tiny numbers, so over a wide range, bins by value are far finer.
template <class Format>
struct ValueBins {
  Range keys;
  float lowest = Keys<Format>::score_of(keys.low);
  float width = (Keys<Format>::score_of(keys.low + keys.span) - lowest) * (1.0F / (kBins - 1));

  [[nodiscard]] SB_DEVICE bool are_of_use() const {
    return keys.span >> Format::kMantissaBits != 0 && width > 1e-30F && width < 1e30F;
  }

  SB_DEVICE void count(const Stage& stage, const Team& team, const Histogram& histogram) const {
    constexpr float kWhole = 0x1p23F;  // Adding it rounds to an integer, in the low bits.
    const float scale = numerics::rough_reciprocal(width);
    stage.for_each_key(team, [&](uint32_t key, int /*slot*/) {
      const float bin = fmaf(Keys<Format>::score_of(key) - lowest, scale, kWhole);
      histogram.add(numerics::bits_of(simt::select(key == kAbsent, kWhole + kBins, bin)) -
                    numerics::bits_of(kWhole));
    });
  }

  /// The key at which a bin starts, or just below.
  [[nodiscard]] SB_DEVICE uint32_t edge(int bin) const {
    const float score = lowest + (static_cast<float>(bin) - 0.51F) * width;
    return std::clamp(Keys<Format>::at_least(score), keys.low, keys.low + keys.span);
  }
};

/// A cut at the lower rank of the staged evidence, or a little below.
template <class Format>
SB_DEVICE Guess guess_at(Ranks ranks, const Survey& survey, const Stage& stage, const Team& team,
                         Histogram& histogram) {
  if (ranks.lower > survey.present) {
    SB_PROBE("topk.guess.all_scores");
    simt::sync_block();  // The survey has been read.
    return {{Keys<Format>::kLowest}, Keys<Format>::kNan - Keys<Format>::kLowest};
  }
  const uint32_t high = survey.range.low + survey.range.span;
  const int most = ranks.lower + ranks.lower / 4 + 2;
  Search search = {survey.range, ranks.lower, most};
  if (const ValueBins<Format> bins = {survey.range}; bins.are_of_use()) {
    bins.count(stage, team, histogram);
    const Crossing crossing = histogram.cross<Scope::kBlock>(ranks.lower, ranks.upper);
    const uint32_t low = bins.edge(crossing.bin);
    const uint32_t top = ranks.upper > 1 ? bins.edge(crossing.second_bin + 1) : high;
    if (crossing.above + crossing.inside <= most) return {{low}, top - low};
    SB_PROBE("topk.guess.crowded_bin");
    search = {{low, high - low}, ranks.lower, most};
    if (crossing.bin == 0) search.shift = 0;  // It is likely the floor that a ReLU leaves.
  }

  Cut cut = find_cut<Scope::kBlock>(stage, stage.count, search, team, histogram);
  if (cut.last_tie == Cut::kAllTies) return {cut, high - cut.key};
  SB_PROBE("topk.guess.on_plateau");
  cut.last_tie = stage.positions[cut.last_tie];
  return {cut, 0};
}

/// Another draft may be replacing the hints, so the blocks of a row can see different ones.
SB_DEVICE Guess first_blocks(const Guess& own, Team& team) {
  if (!SB_HAS_CLUSTERS || team.blocks == 1) return own;
  SB_PROBE("topk.cluster.hints");
  auto& agreed = reinterpret_cast<Quad&>(team.scratch().agreed);
  if (team.warp == 0) {
    const Quad first =
        *team.exchange({{own.cut.key, static_cast<uint32_t>(own.cut.last_tie), own.reach}});
    if (team.lane == 0) agreed = first;
  }
  simt::sync_block();
  return {{agreed.word[0], static_cast<int>(agreed.word[1])}, agreed.word[2]};
}

/// For the rungs that go by a few of the row's scores. `meanwhile` runs once they are asked for.
template <class Format, class Meanwhile>
SB_DEVICE Guess guess_from_evidence(Rung rung, const Row<Format>& row, int k,
                                    const Vector<const int32_t>& hints, Stage& stage, Team& team,
                                    Histogram& histogram, Meanwhile meanwhile) {
  const bool uses_hints = rung < Rung::kSample;
  const Sampling sampling = Sampling::of(row.length, stage.capacity);
  const int shift = rung == Rung::kSecondSample ? sampling.spacing / 2 : 0;
  const auto position_at = [&](int slot) {
    return uses_hints ? simt::read_relaxed(hints.data + slot * hints.stride)
                      : sampling.position(slot) + shift;
  };
  const Survey survey =
      stage_scores(row, uses_hints ? k : sampling.size, position_at, stage, team, meanwhile);
  Ranks ranks = sampling.ranks(k, row.length);
  if (uses_hints) {
    SB_PROBE("topk.guess.hints");
    // Some hints are stale, and the lowest of them would admit most of the row.
    const int stale = rung == Rung::kMostHints ? survey.present / 3 : 0;
    ranks = {survey.present / 8 + 1, std::max(survey.present - stale, 1)};
  }
  const Guess guess = guess_at<Format>(ranks, survey, stage, team, histogram);
  return uses_hints ? first_blocks(guess, team) : guess;
}

/// The same for the first sample of a dense row, which is what most calls wait for.
template <class Format>
SB_DEVICE Guess guess_from_dense_sample(Reader<Format>& reader, int k, Stage& stage,
                                        const Team& team, Histogram& histogram) {
  SB_PROBE("topk.guess.dense_sample");
  const Sampling sampling = Sampling::of(reader.row.length, stage.capacity);
  Ranks ranks = {};
  const Survey survey = stage_dense_sample(reader.row, sampling, stage, team, [&] {
    const int groups = reader.start();
    ranks = sampling.ranks(k, reader.row.length);
    return groups;
  });
  return guess_at<Format>(ranks, survey, stage, team, histogram);
}

}  // namespace samebits::topk

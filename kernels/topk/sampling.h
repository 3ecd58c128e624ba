// Where the self-sampling engine looks. The plan sizes the stage by it, and the harness builds rows
// that mislead it.
#pragma once

#include <algorithm>

#include "numerics/rough.h"

namespace samebits::topk {

/// The ranks in some evidence between which the row's K-th score likely lies.
struct Ranks {
  int upper;
  int lower;
};

/// Evenly spaced runs of scores. A run is one 32-byte sector of fp32.
struct Sampling {
  static constexpr int kRun = 8;
  static constexpr int kMinSize = 1024;
  static constexpr int kMaxSize = 8192;

  int size;     ///< Scores read. A power of two, but for a row that is shorter.
  int spacing;  ///< From the start of one run to the next.

  /// For a stage of `room` >= kMinSize slots.
  static SB_PORTABLE Sampling of(int length, int room = kMaxSize) {
    int runs_log = 7;
    if (length > 1 << 14 && room >= 2048) ++runs_log;
    if (length > 1 << 18 && room >= 4096) ++runs_log;
    if (length > 1 << 20 && room >= 8192) ++runs_log;
    return {std::min(kRun << runs_log, length), std::max(length >> runs_log, +kRun)};
  }

  [[nodiscard]] SB_PORTABLE int position(int slot) const {
    return static_cast<int>(static_cast<unsigned>(slot) / kRun * spacing + slot % unsigned{kRun});
  }

  /// A wrong lower rank costs a pass over the row, and a wrong upper one only a few histograms.
  [[nodiscard]] SB_PORTABLE Ranks ranks(int k, int length) const {
    const float share =
        static_cast<float>(k) * numerics::rough_reciprocal(static_cast<float>(length));
    const float winners = share * static_cast<float>(size);
    const float deviation = numerics::rough_sqrt(winners * fmaxf(1 - share, 0));
    return {std::max(static_cast<int>(winners - 3 * deviation), 1),
            static_cast<int>(winners + 3.7F * deviation) + 4};
  }
};

}  // namespace samebits::topk

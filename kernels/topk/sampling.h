// Where the self-sampling engine looks. The plan sizes the stage by it, and the harness builds rows
// that mislead it.
#pragma once

#include <algorithm>
#include <cmath>

#include "numerics/portable.h"

namespace samebits::topk {

/// Evenly spaced runs of scores. A run is one 32-byte sector of fp32.
struct Sampling {
  static constexpr int kRun = 8;
  static constexpr int kMinSize = 2048;
  static constexpr int kMaxSize = 8192;

  int size;     ///< Scores read.
  int spacing;  ///< From the start of one run to the next.

  /// For a row of `length` >= kMinSize scores and a stage of `room` >= kMinSize slots.
  static SB_PORTABLE Sampling of(int length, int room = kMaxSize) {
    const int size = std::clamp(length / 128, +kMinSize, std::min(room, +kMaxSize)) / kRun * kRun;
    return {size, length * kRun / size};
  }

  [[nodiscard]] SB_PORTABLE int position(int slot) const {
    return slot / kRun * spacing + slot % kRun;
  }

  /// The rank in the sample above which the row very likely holds K scores: the number of winners
  /// that the sample should hold, plus 3.5 of its standard deviations.
  [[nodiscard]] SB_PORTABLE int safe_rank(int k, int length) const {
    const float winners =
        static_cast<float>(k) * static_cast<float>(size) / static_cast<float>(length);
    return static_cast<int>(winners + 3.5F * sqrtf(winners)) + 3;
  }
};

}  // namespace samebits::topk

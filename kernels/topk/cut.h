// Finds a rank by narrowing histograms. The guesses, the radix engine and the refinement all use
// it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/histogram.h"
#include "kernels/topk/keys.h"
#include "kernels/topk/probes.h"

namespace samebits::topk {

/// The keys above `range` are taken, and from `least` to `most` of those within it are wanted.
struct Search {
  Range range;
  int least;
  int most;
  /// A bin is 2^shift keys wide, except that the last takes all the rest.
  int shift = shift_for(range.span);
  int taken_before = 0;  ///< By the row's earlier blocks.

  static SB_DEVICE int shift_for(uint32_t span) {
    return std::max(simt::bit_width(span) - kBinBits, 0);
  }

  [[nodiscard]] SB_DEVICE uint32_t bin_within(uint32_t key) const {
    return std::min<uint32_t>((key - range.low) >> shift, kBins - 1);
  }
  [[nodiscard]] SB_DEVICE uint32_t bin_of(uint32_t key) const {
    return key - range.low <= range.span ? bin_within(key) : kBins;
  }

  /// Narrows the range to the crossing's bin, and says whether another round would be of use.
  SB_DEVICE bool narrow(const Crossing& crossing) {
    const uint32_t skipped = static_cast<uint32_t>(crossing.bin) << shift;
    range = {range.low + skipped, range.span - skipped};
    if (crossing.bin < kBins - 1) range.span = std::min(range.span, (1U << shift) - 1);
    shift = shift_for(range.span);
    least -= crossing.above;
    most -= crossing.above;
    taken_before += crossing.above_before;
    return crossing.inside > most && range.span > 0;
  }
};

/// A cut that admits as many keys as `search` wants. `source.for_each_key` gives them with their
/// positions, which are below `extent`.
template <Scope kScope, class Source>
SB_DEVICE Cut find_cut(Source& source, int extent, Search search, const Team& team,
                       Histogram& histogram) {
  uint32_t tied = kAbsent;
  while (true) {
    source.for_each_key(team, [&](uint32_t key, int position) {
      // Earlier ties rank higher, so they go by the complements of their positions.
      const uint32_t place = key == tied ? ~static_cast<uint32_t>(position) : kAbsent;
      histogram.add(search.bin_of(tied == kAbsent ? key : place));
    });
    const Crossing crossing = histogram.cross<kScope>(search.least);
    if (search.narrow(crossing)) {
      SB_PROBE("topk.cut.narrowed");
    } else if (tied != kAbsent) {
      return {tied, static_cast<int>(~search.range.low)};
    } else if (crossing.inside <= search.most) {
      return {search.range.low};
    } else {
      if (kScope == Scope::kRow) SB_PROBE("topk.cut.ties_in_row");
      tied = search.range.low;
      const auto last = static_cast<uint32_t>(extent - 1);
      search = {{~last, last}, search.least, search.most};
    }
  }
}

}  // namespace samebits::topk

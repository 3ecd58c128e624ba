// Counts keys in bins, and finds the bin that holds a rank, in one block or over a whole row's.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/storage.h"
#include "kernels/topk/team.h"

namespace samebits::topk {

/// Whose counts are searched.
enum class Scope : uint8_t { kBlock, kRow };

/// Counts between blocks stop here. That is far above any rank, so it moves no crossing.
inline constexpr uint32_t kMostCounted = 0xFFFF;

/// A lane's part of a histogram, as running counts from the top. Lane 0 has the highest bins.
struct Tally {
  static constexpr int kSize = kBins / simt::kWarpSize;
  int before;  ///< In the lanes before.
  int through[kSize];

  static SB_DEVICE Tally of(const uint32_t* histogram, int lane) {
    const auto* quads = reinterpret_cast<const Quad*>(histogram + kBins - kSize * (lane + 1));
    const Quad halves[] = {quads[1], quads[0]};
    Tally tally;
    int sum = 0;
    SB_UNROLL
    for (int step = 0; step < kSize; ++step)
      tally.through[step] = sum += static_cast<int>(halves[step / 4].word[3 - step % 4]);
    tally.before = static_cast<int>(simt::warp_prefix_sum(sum)) - sum;
    return tally;
  }

  [[nodiscard]] SB_DEVICE Quad packed() const {
    const auto half = [&](int step) {
      return std::min<uint32_t>(before + through[step], +kMostCounted);
    };
    Quad quad;
    SB_UNROLL
    for (int word = 0; word < 4; ++word)
      quad.word[word] = half(2 * word) | half(2 * word + 1) << 16;
    return quad;
  }

  /// One lane calls `found(bin, above, inside)`. With fewer keys than `rank`, that is for bin 0.
  template <class Found>
  SB_DEVICE void cross(int lane, int rank, Found found) const {
    const int own_rank = rank - before;
    int steps = 0;
    int above = 0;
    int reached = through[0];
    SB_UNROLL
    for (int step = 1; step < kSize; ++step) {
      if (through[step - 1] >= own_rank) continue;
      steps = step;
      above = through[step - 1];
      reached = through[step];
    }
    if (own_rank > 0 && (reached >= own_rank || lane == simt::kWarpSize - 1))
      found(kBins - 1 - kSize * lane - steps, before + above, reached - above);
  }
};

class Histogram {
 public:
  SB_DEVICE explicit Histogram(Team& team) : team_(team) {}

  /// For a team that starts afresh. A barrier must precede the first `add`.
  SB_DEVICE void set_up() const {
    if (team_.thread < kBins / 4) clear(team_.turns.histograms, team_.thread);
  }

  /// Bin `kBins` counts for nothing.
  SB_DEVICE void add(uint32_t bin) const { simt::atomic_increment(bins() + bin); }

  /// Makes the next crossing report at least `kMostCounted` keys, in every block of the row.
  SB_DEVICE void saturate() const {
    if (team_.thread == 0) simt::atomic_or(bins() + kBins - 1, kMostCounted);
  }

  /// Holds two block barriers, and leaves the histogram empty.
  template <Scope kScope>
  SB_DEVICE Crossing cross(int rank, int second_rank = 0) {
    Crossing& result = team_.scratch().crossing;
    simt::sync_block();
    if (team_.warp == 0) {
      if (kScope == Scope::kRow && SB_HAS_CLUSTERS && team_.blocks > 1) {
        search_row(rank, result);
      } else {
        own_tally().cross(team_.lane, rank, [&](int bin, int above, int inside) {
          result.bin = bin;
          result.above = above;
          result.inside = inside;
          result.above_before = result.inside_before = 0;
        });
      }
    } else if (team_.warp == 1 && second_rank > 0) {
      own_tally().cross(team_.lane, second_rank,
                        [&](int bin, int /*above*/, int /*inside*/) { result.second_bin = bin; });
    } else if (team_.warp / 2 == 1) {
      clear(1, team_.thread - 2 * simt::kWarpSize);
    }
    team_.turns.histograms ^= 1;
    simt::sync_block();
    return result;
  }

 private:
  [[nodiscard]] SB_DEVICE uint32_t* bins(int turns_ahead = 0) const {
    return team_.scratch().histograms[team_.turns.histograms ^ turns_ahead];
  }
  [[nodiscard]] SB_DEVICE Tally own_tally() const { return Tally::of(bins(), team_.lane); }
  SB_DEVICE void clear(int turns_ahead, int quad) const {
    reinterpret_cast<Quad*>(bins(turns_ahead))[quad] = {};
  }

  struct Sums {
    uint32_t all = 0;
    uint32_t before = 0;
  };

  /// Of one of the blocks' running counts.
  [[nodiscard]] SB_DEVICE Sums sum_blocks(const uint16_t* count) const {
    constexpr int kBatch = 4;
    Sums sums;
    SB_UNROLL_BY(1)
    for (int first = 0; first < team_.blocks; first += kBatch) {
      SB_UNROLL
      for (int block = first; block < first + kBatch; ++block) {
        const uint32_t part = block < team_.blocks ? count[block * kBins] : 0;
        sums.all += part;
        sums.before += block < team_.rank ? part : 0;
      }
    }
    return sums;
  }

  /// Finds the lane whose bins hold the rank, and then the bin.
  SB_DEVICE void search_row(int rank, Crossing& result) const {
    SB_PROBE("topk.cluster.histogram");
    constexpr int kSize = Tally::kSize;
    const auto* counts = reinterpret_cast<const uint16_t*>(team_.exchange(own_tally().packed()));
    const auto short_lanes = [&](uint32_t count, uint32_t lanes) {
      return simt::popcount(simt::ballot(count < static_cast<uint32_t>(rank)) & lanes);
    };
    const int first =
        kSize * short_lanes(sum_blocks(counts + kSize * team_.lane + kSize - 1).all, ~0U >> 1);

    // Lane i takes the count above the group's bin i, and the next lane the count through it.
    const int place = first + std::min(team_.lane, +kSize) - 1;
    Sums above = sum_blocks(counts + std::max(place, 0));
    if (place < 0) above = {};
    const Sums through = {simt::shuffle(above.all, team_.lane + 1),
                          simt::shuffle(above.before, team_.lane + 1)};
    if (team_.lane + 1 != short_lanes(above.all, (1U << kSize) - 1)) return;
    result.bin = kBins - 1 - first - team_.lane;
    result.above = static_cast<int>(above.all);
    result.inside = static_cast<int>(through.all - above.all);
    result.above_before = static_cast<int>(above.before);
    result.inside_before = static_cast<int>(through.before - above.before);
  }

  Team& team_;
};

}  // namespace samebits::topk

// Proposes cuts, each from better evidence than the last:
//
//   most hints -> all hints -> sample -> corrected sample -> radix
//
// An engine is the rung that it starts on. Radix counts the whole row, so it cannot miss.
// Every block of a cluster reads the same evidence, and so reaches the same cut without talking.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/cut.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/sampling.h"
#include "kernels/topk/sources.h"
#include "kernels/topk/stage.h"
#include "samebits/topk.h"

namespace samebits::topk {

template <class Row>
class Guesser {
  using Format = typename Row::Format;

 public:
  SB_DEVICE Guesser(const RowSlice<Row>& slice, const Stage& stage, int k, TopkEngine engine,
                    Vector<const int32_t> hints)
      : slice_(slice), stage_(stage), hints_(hints), k_(k), rung_(first_rung(engine)) {}

  SB_DEVICE Cut propose() {
    if (rung_ == Rung::kRadix) return radix_cut();
    const Sampling sampling = Sampling::of(slice_.row.length, stage_.capacity);
    Survey evidence = read_evidence(sampling);
    while (evidence.present == 0) {
      SB_PROBE("topk.guess.no_valid_hint");
      rung_ = Rung::kSample;
      evidence = read_evidence(sampling);
    }
    choose_rank(sampling, evidence.present);
    // Some slack lets the search stop a round early.
    const Quota quota = {rank_, rank_ + rank_ / 8 + 1};
    Cut cut =
        find_cut(stage_.first(evidence_size(sampling)), evidence.range, quota, stage_.scratch);
    if (cut.last_tie != Cut::kAllTies) {
      SB_PROBE("topk.guess.on_plateau");
      cut.last_tie = stage_.indices[cut.last_tie];
    }
    return cut;
  }

  /// The last cut admitted `admitted` scores: fewer than K, or more than the stage holds.
  SB_DEVICE void missed(int admitted) {
    if (rung_ == Rung::kMostHints && admitted < k_) {
      SB_PROBE("topk.guess.all_hints");
      rung_ = Rung::kAllHints;
    } else if (uses_hints()) {
      SB_PROBE("topk.guess.sample_after_hints");
      rung_ = Rung::kSample;
    } else if (rung_ == Rung::kSample) {
      SB_PROBE("topk.guess.corrected_sample");
      rung_ = Rung::kCorrectedSample;
      // Scale the rank by how far the count was from the middle of what is acceptable.
      // The product stays below 2^13 * 2^14.
      rank_ = rank_ * ((k_ + stage_.capacity) / 2) / std::max(admitted, 1);
    } else {
      SB_PROBE("topk.guess.radix_after_sample");
      rung_ = Rung::kRadix;
    }
  }

 private:
  enum class Rung : uint8_t { kMostHints, kAllHints, kSample, kCorrectedSample, kRadix };

  static SB_DEVICE Rung first_rung(TopkEngine engine) {
    if (engine == TopkEngine::kRadix) return Rung::kRadix;
    return engine == TopkEngine::kHinted ? Rung::kMostHints : Rung::kSample;
  }

  [[nodiscard]] SB_DEVICE bool uses_hints() const { return rung_ < Rung::kSample; }

  [[nodiscard]] SB_DEVICE int evidence_size(const Sampling& sampling) const {
    return uses_hints() ? k_ : sampling.size;
  }

  /// Stages the scores at the hinted or sampled positions. Positions outside the row are absent.
  [[nodiscard]] SB_DEVICE Survey read_evidence(const Sampling& sampling) const {
    constexpr int kBatch = 4;
    const int size = evidence_size(sampling);
    const int threads = simt::block_threads();
    for (int first = simt::thread_index(); first < size; first += kBatch * threads) {
      int position[kBatch];
      typename Format::Bits score[kBatch];
      SB_UNROLL
      for (int item = 0; item < kBatch; ++item) {
        const int slot = std::min(first + item * threads, size - 1);
        position[item] = uses_hints() ? hints_.data[slot * hints_.stride] : sampling.position(slot);
      }
      SB_UNROLL
      for (int item = 0; item < kBatch; ++item) {
        score[item] = *slice_.row.at(slice_.row.contains(position[item]) ? position[item] : 0);
      }
      if (first < threads) slice_.prefetch();
      SB_UNROLL
      for (int item = 0; item < kBatch; ++item) {
        const uint32_t key =
            slice_.row.contains(position[item]) ? key_of<Format>(score[item]) : kAbsent;
        const int slot = first + item * threads;
        if (slot < size) stage_.put(slot, key, position[item]);
      }
    }
    simt::sync_block();
    return survey(stage_.first(size), stage_.scratch);
  }

  SB_DEVICE void choose_rank(const Sampling& sampling, int present) {
    if (rung_ == Rung::kMostHints) {
      // Some hints are stale, and the lowest of them would admit most of the row.
      SB_PROBE("topk.guess.hints");
      rank_ = present - present / 4;
    } else if (rung_ == Rung::kAllHints) {
      rank_ = present;
    } else if (rung_ == Rung::kSample) {
      SB_PROBE("topk.guess.sample");
      rank_ = sampling.safe_rank(k_, slice_.row.length);
    }
    rank_ = std::clamp(rank_, 1, present);
  }

  [[nodiscard]] SB_DEVICE Cut radix_cut() const {
    constexpr uint32_t kTopKey = ~0U >> kUnusedKeyBits<Format>;
    simt::sync_block();  // The histogram is clear.
    return find_cut(slice_, {1, kTopKey - 1}, {k_, stage_.capacity}, stage_.scratch);
  }

  const RowSlice<Row>& slice_;
  const Stage& stage_;
  Vector<const int32_t> hints_;
  int k_;
  Rung rung_;
  int rank_ = 0;
};

}  // namespace samebits::topk

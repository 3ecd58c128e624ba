// Shares a batch's prefill rows out among workers, and cuts each share into steps.
//
// An item is some slices of one row's state. Every warp that needs a worker's steps finds them for
// itself, so there is no queue to clear and nothing to agree on.
#pragma once

#include <algorithm>

#include "kernels/chunked/stage.h"
#include "kernels/recurrent/batch.h"

namespace samebits::recurrent::chunked {

/// Rows are taken 32 at a time, longest first, and their items dealt back and forth.
template <class Rule>
class Items {
 public:
  struct Item {
    Row row;
    int number;  ///< Within the row.
  };

  SB_DEVICE explicit Items(const Args<Rule>& args) : args_(args) {
    if (!is_our_share()) end_row_ = args.batch.rows;
  }

  /// Whether there is one more.
  SB_DEVICE bool next(Item& item) {
    const int worker = simt::cluster_index();
    const int index =
        dealt_ * args_.workers + (dealt_ % 2 == 0 ? worker : args_.workers - 1 - worker);
    while (index >= end_item_) {
      if (end_row_ >= args_.batch.rows) return false;
      rank_next_rows();
    }
    if (++dealt_ > 1) SB_PROBE("chunks.walk.later_item");
    const int rank = args_.items_per_row.quotient(index - first_item_);
    const int lane = simt::bit_width(simt::ballot(rank_ == rank)) - 1;
    const auto of_lane = [&](int value) { return static_cast<int>(simt::shuffle(value, lane)); };
    item = {{.index = end_row_ - simt::kWarpSize + lane,
             .begin = of_lane(row_.begin),
             .length = of_lane(row_.length),
             .read_slot = of_lane(row_.has_state ? row_.read_slot : Step::kFromZero),
             .write_slot = of_lane(row_.write_slot),
             .has_state = true,
             .is_prefill = true},
            args_.items_per_row.remainder(index - first_item_)};
    return true;
  }

 private:
  [[nodiscard]] SB_DEVICE bool is_our_share() const {
    const auto [above, up_to] = args_.share;
    if (above < 0 && up_to == INFINITY) return true;
    uint32_t all = 0;
    uint32_t longest = 1;
    for (int index = simt::lane(); index < args_.batch.rows; index += simt::kWarpSize) {
      const Row row = row_of(args_.batch, index);
      // Loading and saving a state take about as long as a chunk.
      const uint32_t chunks = is_chunked(args_.batch, row) ? row.length / kChunkTokens + 2 : 0;
      all += chunks;
      longest = std::max(longest, chunks);
    }
    const float ratio =
        static_cast<float>(simt::warp_sum(all)) / static_cast<float>(simt::warp_max(longest));
    const bool is_ours = ratio > above && ratio <= up_to;
    if (is_ours && above < 0) SB_PROBE("chunks.walk.few_rows");
    if (is_ours && above >= 0) SB_PROBE("chunks.walk.many_rows");
    return is_ours;
  }

  SB_DEVICE void rank_next_rows() {
    if (end_row_ > 0) SB_PROBE("chunks.walk.later_rows");
    const int own = simt::lane();
    const int last = args_.batch.rows - 1;
    row_ = row_of(args_.batch, std::min(end_row_ + own, last));
    const bool is_taken = end_row_ + own <= last && is_chunked(args_.batch, row_);
    const uint32_t taken = simt::ballot(is_taken);
    int ahead = 0;
    for (uint32_t rest = taken; rest != 0;) {
      const int lane = simt::bit_width(rest) - 1;
      rest ^= 1U << lane;
      const auto length = static_cast<int>(simt::shuffle(row_.length, lane));
      if (length > row_.length || (length == row_.length && lane < own)) ++ahead;
    }
    rank_ = is_taken ? ahead : -1;
    end_row_ += simt::kWarpSize;
    first_item_ = end_item_;
    end_item_ += simt::popcount(taken) * args_.items_per_row.value();
  }

  const Args<Rule>& args_;
  int dealt_ = 0;
  int end_row_ = 0;
  int first_item_ = 0;
  int end_item_ = 0;
  Row row_ = {};  ///< Each lane has one of the 32, and its rank.
  int rank_ = -1;
};

/// A whole warp makes each call.
template <class Rule>
class Walk {
 public:
  /// `block` says which of an item's blocks the steps are for.
  SB_DEVICE Walk(const Args<Rule>& args, int block) : args_(args), items_(args), block_(block) {}

  /// The step that follows `passed` others.
  SB_DEVICE Step next(int passed) {
    if (seen_ + passed * kChunkTokens < std::min(item_.row.length, save_.position)) {
      seen_ += passed * kChunkTokens;
      passed = 0;
    }
    Step step;
    SB_UNROLL_BY(1)
    for (; passed >= 0; --passed) step = next();
    return step;
  }

  SB_DEVICE Step next() {
    Step step;
    if (seen_ == item_.row.length && save_.position == INT_MAX) {
      if (!items_.next(item_)) return step;
      seen_ = 0;
      save_ = next_save(args_.batch, item_.row, 0);
      step.read_slot = item_.row.read_slot;
    }
    const int block = item_.number * args_.item_blocks + block_;
    step.head = args_.blocks_per_head.quotient(block);
    step.first_row = args_.blocks_per_head.remainder(block) * args_.block_rows;
    step.token = item_.row.begin + seen_;

    const int end = std::min(seen_ + kChunkTokens, item_.row.length);
    step.count = std::min(end, save_.position) - seen_;
    step.is_aside = save_.position < end;
    if (save_.position <= end) {
      step.save_slot = save_.slot;
      step.saves_snapshot = save_.is_snapshot(args_.batch);
      save_ = next_save(args_.batch, item_.row, save_.column + 1);
    }
    if (!step.is_aside) seen_ = end;
    return step;
  }

 private:
  const Args<Rule>& args_;
  Items<Rule> items_;
  int block_;
  typename Items<Rule>::Item item_ = {};
  int seen_ = 0;
  Save save_ = {INT_MAX, -1, 0};
};

}  // namespace samebits::recurrent::chunked

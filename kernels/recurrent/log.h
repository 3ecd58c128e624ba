// The layout of a slot's log: updates that its state has yet to take.
//
// An entry is what one token does to the state, S = decay * S + u key^T, in the fp32 numbers that
// the recurrence used. Replaying it therefore gives the recurrence's bits.
//
// Every strip of 8 state rows has a mark of its own, with the number of entries. All marks of a
// slot agree between calls, but only a strip's warp touches its mark and its u, so no warp waits
// for another. Keys and decays are shared between strips, and so have two banks: a row that empties
// the log and adds to it in one call writes the bank that no warp is reading.
#pragma once

#include <algorithm>
#include <cstdint>

#include "numerics/portable.h"
#include "samebits/recurrent.h"

namespace samebits::recurrent {

inline constexpr int kStripRows = 8;

struct Mark {
  int length = 0;
  int bank = 0;

  /// Any word gives a mark that is safe to follow.
  static constexpr Mark of(int32_t word) {
    return {std::min(word & 0xF, +kLogEntries), word >> 4 & 1};
  }
  [[nodiscard]] constexpr int32_t word() const { return length | bank << 4; }
};

/// Marks, then u by strip and entry, then decays by bank and head, then keys by bank and group.
class Log {
 public:
  Log() = default;
  explicit constexpr Log(const StatePools& pools)
      : words_(pools.log.data),
        slot_stride_(pools.log.row_stride),
        heads_(static_cast<int>(pools.state.shape[1])),
        head_strips_(static_cast<int>(pools.state.shape[2] + kStripRows - 1) / kStripRows),
        key_dim_(static_cast<int>(pools.state.shape[3])),
        updates_at_((strips() + 7) / 8 * 8),
        decays_at_(updates_at_ + strips() * kLogEntries * kStripRows),
        keys_at_(decays_at_ + 2 * heads_ * kLogEntries),
        groups_(static_cast<int>(groups_of(pools))) {}

  /// As many as the log's columns have room for.
  static constexpr int64_t groups_of(const StatePools& pools) {
    const auto [slots, heads, value_dim, key_dim] = pools.state.shape;
    const int64_t without = log_words(heads, 0, value_dim, key_dim);
    return (pools.log.columns - without) / (log_words(heads, 1, value_dim, key_dim) - without);
  }

  [[nodiscard]] constexpr bool is_given() const { return words_ != nullptr; }
  [[nodiscard]] constexpr int strips() const { return heads_ * head_strips_; }
  [[nodiscard]] constexpr int head_strips() const { return head_strips_; }
  [[nodiscard]] constexpr int strip_of(int head, int row) const {
    return head * head_strips_ + row / kStripRows;
  }
  [[nodiscard]] constexpr int group_of(int head) const { return head * groups_ / heads_; }

  [[nodiscard]] constexpr int32_t& mark(int slot, int strip) const {
    return words_[slot * slot_stride_ + strip];
  }
  /// The entries of each of these follow one another.
  [[nodiscard]] SB_PORTABLE float* updates(int slot, int strip) const {
    return floats(slot, updates_at_ + strip * kLogEntries * kStripRows);
  }
  [[nodiscard]] SB_PORTABLE float* decays(int slot, int bank, int head) const {
    return floats(slot, decays_at_ + (bank * heads_ + head) * kLogEntries);
  }
  [[nodiscard]] SB_PORTABLE float* keys(int slot, int bank, int group) const {
    return floats(slot, keys_at_ + (bank * groups_ + group) * kLogEntries * key_dim_);
  }

 private:
  [[nodiscard]] SB_PORTABLE float* floats(int slot, int first) const {
    return reinterpret_cast<float*>(words_ + slot * slot_stride_ + first);
  }

  int32_t* words_ = nullptr;
  int64_t slot_stride_ = 0;
  int heads_ = 0;
  int head_strips_ = 0;
  int key_dim_ = 0;
  int updates_at_ = 0;
  int decays_at_ = 0;
  int keys_at_ = 0;
  int groups_ = 0;
};

}  // namespace samebits::recurrent

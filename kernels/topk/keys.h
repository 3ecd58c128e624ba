// Keys: unsigned numbers that order scores as the contract does.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "numerics/formats.h"

namespace samebits::topk {

/// Stands for no score.
inline constexpr uint32_t kAbsent = 0;

/// Neighbouring values have neighbouring keys. Both zeros share one, and so do all NaNs.
template <class Format>
struct Keys {
  using Bits = typename Format::Bits;
  static constexpr uint32_t kZero = Format::kSign;
  static constexpr uint32_t kLowest = kZero - Format::kInfinity;
  static constexpr uint32_t kNan = kZero + Format::kInfinity + 1;

  static SB_PORTABLE uint32_t of(uint32_t bits) {
    const uint32_t if_negative = bits - kZero;
    if (if_negative <= Format::kInfinity) return kZero - if_negative;
    return kZero + std::min<uint32_t>(bits, Format::kInfinity + 1);
  }

  /// The key below the lowest gives a NaN.
  static SB_PORTABLE Bits bits_of(uint32_t key) {
    return static_cast<Bits>(key < kZero ? kZero + (kZero - key) : key - kZero);
  }

  static SB_PORTABLE float score_of(uint32_t key) { return Format::widen(bits_of(key)); }

  /// The least key whose score is not below `score`.
  static SB_PORTABLE uint32_t at_least(float score) {
    const Bits nearest = Format::narrow(score);
    return of(nearest) + (Format::widen(nearest) < score ? 1 : 0);
  }
};

/// The keys from `low` to `low + span`.
struct Range {
  uint32_t low;
  uint32_t span;
};

/// A point in the contract's order. It admits greater keys, and equal keys up to a position, so it
/// can pass through a plateau of any width.
struct Cut {
  static constexpr int kAllTies = std::numeric_limits<int>::max();

  uint32_t key;
  int last_tie = kAllTies;
};

}  // namespace samebits::topk

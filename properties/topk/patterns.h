// The score at each position of a row. It uses integer and IEEE operations only, so a request has
// the same scores in any batch, on the host and on a GPU.
#pragma once

#include <Random123/philox.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "numerics/formats.h"
#include "properties/topk/recipe.h"

namespace samebits::harness::topk {

struct Recipe {
  Values base;
  Mark marks[kMaxMarks];
  int mark_count;
};

/// What a row's random numbers depend on.
struct RowKey {
  uint32_t seed;
  uint32_t token;
};

SB_PORTABLE r123array4x32 random_words(RowKey key, uint32_t position, uint32_t purpose = 0) {
  return philox4x32_R(7, {{position, key.token, purpose, 0}}, {{key.seed, 0}});
}

/// In [0, 1).
SB_PORTABLE float unit_of(uint32_t word) { return static_cast<float>(word >> 8) * 0x1p-24F; }

/// For positive normal numbers, to about 1e-5.
SB_PORTABLE float log_of(float value) {
  const uint32_t bits = numerics::bits_of(value);
  const float mantissa = numerics::float_of((bits & 0x007FFFFF) | 0x3F800000);
  const float ratio = (mantissa - 1) / (mantissa + 1);
  const float square = ratio * ratio;
  const float series =
      ratio * (2 + square * (2.0F / 3 + square * (2.0F / 5 + square * (2.0F / 7))));
  return static_cast<float>(static_cast<int>(bits >> 23) - 127) * 0.69314718F + series;
}

/// The inverse normal distribution, by Abramowitz and Stegun's formula 26.2.23.
SB_PORTABLE float normal_of(uint32_t word) {
  const float tail = (static_cast<float>(word >> 1) + 0.5F) * 0x1p-32F;
  const float t = sqrtf(-2 * log_of(tail));
  const float z = t - (2.515517F + t * (0.802853F + t * 0.010328F)) /
                          (1 + t * (1.432788F + t * (0.189269F + t * 0.001308F)));
  return (word & 1) != 0 ? z : -z;
}

/// Skewed to the right, and mostly carried over from token to token, as an indexer's scores are.
SB_PORTABLE float realistic(RowKey key, uint32_t position, uint32_t fresh) {
  const float lasting = normal_of(random_words({key.seed, 0}, position, 1).v[0]);
  const float z = 0.9F * lasting + 0.436F * normal_of(fresh);
  return z + 0.1F * z * z;
}

/// The number patterns, before their offset and scale.
SB_PORTABLE float shape_of(const Values& values, RowKey key, int position, int ordinal) {
  if (values.pattern == Pattern::kConstant) return 0;
  if (values.pattern == Pattern::kRamp) return static_cast<float>(ordinal);
  const uint32_t word = random_words(key, position).v[0];
  switch (values.pattern) {
    case Pattern::kNormal: return normal_of(word);
    case Pattern::kRealistic: return realistic(key, position, word);
    default: return unit_of(word);
  }
}

/// The patterns that are defined by their bits.
template <class Format>
SB_PORTABLE uint32_t special_bits(Pattern pattern, const r123array4x32& words) {
  constexpr uint32_t kLargestSubnormal = (1U << Format::kMantissaBits) - 1;
  const uint32_t sign = words.v[0] & Format::kSign;
  const uint32_t mantissa = std::max(words.v[1] & kLargestSubnormal, 1U);
  if (pattern == Pattern::kSpecials) {
    const uint32_t magnitudes[] = {0,
                                   1,
                                   kLargestSubnormal,
                                   kLargestSubnormal + 1,
                                   Format::narrow(1.0F),
                                   Format::kInfinity - 1U,
                                   Format::kInfinity,
                                   Format::kInfinity | mantissa};
    return sign | magnitudes[words.v[2] % 8];
  }
  switch (pattern) {
    case Pattern::kZeros: return sign;
    case Pattern::kSubnormal: return sign | mantissa;
    case Pattern::kInfinity: return Format::kInfinity;
    case Pattern::kMinusInfinity: return Format::kSign | Format::kInfinity;
    case Pattern::kNan: return sign | Format::kInfinity | mantissa;
    default: return words.v[0];
  }
}

/// `ordinal` counts the positions that follow these values.
template <class Format>
SB_PORTABLE uint32_t value_bits(const Values& values, RowKey key, int position, int ordinal) {
  const auto offset = static_cast<float>(values.offset);
  const auto scale = static_cast<float>(values.scale);
  if (values.pattern > Pattern::kConsecutive) {
    return special_bits<Format>(values.pattern, random_words(key, position));
  }
  if (values.pattern == Pattern::kConsecutive) {
    const auto steps = static_cast<uint32_t>(static_cast<float>(ordinal) / std::max(scale, 1.0F));
    return Format::narrow(offset) + (offset < 0 ? 0 - steps : steps);
  }
  if (values.pattern == Pattern::kRelu) {
    const float value = offset + scale * normal_of(random_words(key, position).v[0]);
    return Format::narrow(value > 0 ? value : 0.0F);
  }
  const float spread = scale * shape_of(values, key, position, ordinal);
  return Format::narrow(offset + (values.pattern == Pattern::kLevels ? floorf(spread) : spread));
}

/// Which of a mark's positions this is, or a negative number.
SB_PORTABLE int ordinal_in(const Mark& mark, int position, int length) {
  int ordinal = position - mark.skip;
  if (mark.place == Place::kLast) {
    ordinal = position - (length - mark.skip - mark.count);
  } else if (mark.place == Place::kScattered) {
    // A prime above any length permutes the positions, so the count is exact.
    constexpr uint64_t kPrime = 2654435761;
    ordinal = static_cast<int>((position + 1) * kPrime % length) - mark.skip;
  } else if (mark.place == Place::kComb && ordinal >= 0) {
    const int tooth = ordinal % mark.period;
    ordinal =
        tooth < mark.run ? ordinal / mark.period * std::min(mark.run, mark.period) + tooth : -1;
  }
  return ordinal < mark.count ? ordinal : -1;
}

template <class Format>
SB_PORTABLE typename Format::Bits score_bits(const Recipe& recipe, RowKey key, int position,
                                             int length) {
  const Values* values = &recipe.base;
  int ordinal = position;
  for (int index = 0; index < recipe.mark_count; ++index) {
    const int marked = ordinal_in(recipe.marks[index], position, length);
    if (marked < 0) continue;
    values = &recipe.marks[index].values;
    ordinal = marked;
  }
  return static_cast<typename Format::Bits>(value_bits<Format>(*values, key, position, ordinal));
}

}  // namespace samebits::harness::topk

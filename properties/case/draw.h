// Random picks for generators. They may be used only inside rc::gen::exec.
#pragma once

#include <rapidcheck.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "properties/memory/view.h"

namespace samebits::harness::draw {

/// Both ends are included.
template <class Int>
Int between(Int low, Int high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<Int>(low, high + 1));
}

inline bool one_in(int chances) { return between(1, chances) == 1; }

template <class T>
T one_of(const std::vector<T>& choices) {
  return choices[between<size_t>(0, choices.size() - 1)];
}

template <class T>
T one_of(std::initializer_list<T> choices) {
  return one_of(std::vector<T>(choices));
}

/// From 1 to `high`, with each power of two about as likely as the next.
inline int64_t any_size(int64_t high) {
  high = std::max<int64_t>(high, 1);
  const int bits = between(0, 63 - std::countl_zero(static_cast<uint64_t>(high)));
  return between(int64_t{1} << bits, std::min(high, (int64_t{2} << bits) - 1));
}

inline int near(int value) { return value + between(-1, 1); }

/// A step or two away, about half or twice as much, or beside a power of two.
inline int nudged(int value, int low, int high) {
  value = std::clamp(value, low, high);
  const auto power = static_cast<int>(std::bit_ceil(static_cast<uint32_t>(value)));
  return std::clamp(near(one_of({near(value), value / 2, 2 * value, power, 2 * power})), low, high);
}

template <class Values>
auto& element_of(Values& values) {
  return values[between<size_t>(0, values.size() - 1)];
}

/// Where to insert.
template <class T>
auto place_in(std::vector<T>& values) {
  return values.begin() + between<ptrdiff_t>(0, std::ssize(values));
}

inline uint32_t seed() { return between<uint32_t>(0, 999'999); }

/// Drawn as a bit pattern, so that every exponent is as likely as any other.
inline float finite_float() {
  const auto magnitude = std::bit_cast<float>(between<uint32_t>(0, 0x7F7FFFFF));
  return one_in(2) ? magnitude : -magnitude;
}

/// Seldom aligned.
inline View view() {
  View view = {.offset = one_of({0, 1, between(0, 67)}),
               .row_gap = one_of({0, 1, between(0, 300), 256}),
               .column_stride = one_in(5) ? between(2, 3) : 1,
               .reversed = one_in(8),
               .transposed = one_in(16)};
  if (view.transposed) view.row_gap %= 2;
  return view;
}

}  // namespace samebits::harness::draw

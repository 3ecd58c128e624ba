#include "numerics/tensor_core.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "numerics/formats.h"

namespace samebits::numerics {
namespace {

constexpr int kKeptBits = 25;
constexpr int kLeastAlignment = -133;
/// Stand-in exponents. A sum of two still shows either, and the second wins.
constexpr int kOfZero = -1000;
constexpr int kOfNonFinite = 4000;

template <class Format>
constexpr int kLeastExponent = std::is_same_v<Format, F16> ? -14 : -126;

/// Of a float's bits, or of a vector of them.
template <class Format, class Bits>
Bits exponent_of(Bits bits) {
  const Bits magnitude = bits & 0x7FFFFFFF;
  const Bits own = (magnitude >> 23) - 127;
  const Bits held = own < kLeastExponent<Format> ? kLeastExponent<Format> : own;
  const Bits finite = magnitude == 0 ? kOfZero : held;
  return own == 128 ? kOfNonFinite : finite;
}

template <class Format>
int exponent_of_value(float value) {
  return exponent_of<Format>(std::bit_cast<int32_t>(value));
}

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

float truncated(double sum) {
  const auto nearest = static_cast<float>(sum);
  const bool is_above = std::abs(sum) < 0x1p128 && std::abs(nearest) > std::abs(sum);
  return float_of(bits_of(nearest) - (is_above ? 1 : 0)) + 0.0F;
}

constexpr size_t kLanes = 8;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));

Ints bits_of_all(Floats values) { return std::bit_cast<Ints>(values); }
Ints larger(Ints a, Ints b) { return a > b ? a : b; }
Floats powers_of_two(Ints exponents) { return std::bit_cast<Floats>((exponents + 127) << 23); }

Floats load(const float* first) {
  Floats values;
  std::memcpy(&values, first, sizeof(values));
  return values;
}

/// One step's rows of b, for eight columns.
template <class Format>
class Columns {
 public:
  Columns(const float* first, size_t stride) {
    for (size_t term = 0; term < kStepDepth; ++term) {
      values_[term] = load(first + term * stride);
      exponents_[term] = exponent_of<Format>(bits_of_all(values_[term]));
    }
  }

  void step(std::span<const float, kStepDepth> a, const int* a_exponents, float* sums) const {
    const Floats c = load(sums);
    Ints top = exponent_of<F32>(bits_of_all(c));
    for (size_t term = 0; term < kStepDepth; ++term)
      top = larger(top, exponents_[term] + a_exponents[term]);
    // In this range fp32 holds every product that survives truncation, and the scale.
    const Ints is_usual = (top >= -100 && top <= 120) || top < kOfZero / 2;
    const Floats result = aligned_sum(a, c, is_usual && top >= -100 ? top : 0);
    std::memcpy(sums, &result, sizeof(result));
    const auto words = std::bit_cast<std::array<int64_t, kLanes / 2>>(is_usual);
    if ((words[0] & words[1] & words[2] & words[3]) == -1) return;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      if (is_usual[lane] == 0) sums[lane] = tensor_step<Format>(a, column(lane), c[lane]);
    }
  }

 private:
  [[nodiscard]] Floats aligned_sum(std::span<const float, kStepDepth> a, Floats c, Ints top) const {
    const Floats scale = powers_of_two(kKeptBits - top);
    Ints products = {};  // Each is below 2^27, so sixteen fit, but not with c.
    for (size_t term = 0; term < kStepDepth; ++term)
      products += __builtin_convertvector(a[term] * values_[term] * scale, Ints);
    const Ints carried = __builtin_convertvector(c * scale, Ints);
    // The sum in two parts that fp32 holds. Their rounded sum is a step too far from zero if its
    // error has the other sign.
    const Floats high = __builtin_convertvector((products >> 12) + (carried >> 12), Floats) * 4096;
    const Floats low = __builtin_convertvector((products & 4095) + (carried & 4095), Floats);
    const Floats nearest = high + low;
    const Ints is_above = (low - (nearest - high)) * nearest < 0;
    return std::bit_cast<Floats>(bits_of_all(nearest) + is_above) * powers_of_two(top - kKeptBits);
  }

  [[nodiscard]] std::array<float, kStepDepth> column(size_t lane) const {
    std::array<float, kStepDepth> terms{};
    for (size_t term = 0; term < kStepDepth; ++term) terms[term] = values_[term][lane];
    return terms;
  }

  std::array<Floats, kStepDepth> values_{};
  std::array<Ints, kStepDepth> exponents_{};
};

}  // namespace

template <class Format>
float tensor_step(std::span<const float, kStepDepth> a, std::span<const float, kStepDepth> b,
                  float c) {
  int top = std::max(exponent_of_value<F32>(c), kLeastAlignment);
  double plain = c;
  for (size_t term = 0; term < kStepDepth; ++term) {
    top = std::max(top, exponent_of_value<Format>(a[term]) + exponent_of_value<Format>(b[term]));
    plain += double{a[term]} * b[term];
  }
  if (!std::isfinite(plain)) return static_cast<float>(plain);
  const double scale = power_of_two(kKeptBits - top);
  auto sum = static_cast<int64_t>(c * scale);
  for (size_t term = 0; term < kStepDepth; ++term)
    sum += static_cast<int64_t>(double{a[term]} * b[term] * scale);
  return truncated(static_cast<double>(sum) * power_of_two(top - kKeptBits));
}

template <class Format>
void tensor_product(std::span<const float> a, std::span<const float> b, std::span<float> c,
                    size_t columns) {
  const size_t depth = b.size() / columns;
  const size_t rows = c.size() / columns;
  constexpr size_t kRowsAtOnce = 64;
  std::array<std::array<int, kStepDepth>, kRowsAtOnce> a_exponents;
  for (size_t top = 0; top < rows; top += kRowsAtOnce) {
    const size_t count = std::min(kRowsAtOnce, rows - top);
    for (size_t first = 0; first < depth; first += kStepDepth) {
      const auto terms = [&](size_t row) {
        return a.subspan((top + row) * depth + first).template first<kStepDepth>();
      };
      for (size_t row = 0; row < count; ++row)
        std::ranges::transform(terms(row), a_exponents[row].begin(), exponent_of_value<Format>);
      for (size_t column = 0; column < columns; column += kLanes) {
        const Columns<Format> some(&b[first * columns + column], columns);
        for (size_t row = 0; row < count; ++row)
          some.step(terms(row), a_exponents[row].data(), &c[(top + row) * columns + column]);
      }
    }
  }
}

using Terms = std::span<const float, kStepDepth>;
using Matrix = std::span<const float>;
template float tensor_step<BF16>(Terms, Terms, float);
template float tensor_step<F16>(Terms, Terms, float);
template void tensor_product<BF16>(Matrix, Matrix, std::span<float>, size_t);
template void tensor_product<F16>(Matrix, Matrix, std::span<float>, size_t);

}  // namespace samebits::numerics

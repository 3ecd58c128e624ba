// How the fp64 reference rounds, to show what error a correct kernel may have.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "oracles/recurrent.h"

namespace samebits::oracle {

using Doubles = std::vector<double>;

inline double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

struct Type {
  int bits;  ///< Of precision.
  int least_exponent;
  double comfortable;  ///< Beyond this, some correct order of operations may overflow.
};

inline Type type_of(DType dtype) {
  if (dtype == DType::kF16) return {11, -24, 3e4};
  return dtype == DType::kBF16 ? Type{8, -133, 1e30} : Type{24, -149, 1e30};
}

/// Rounds as `Roundings` says, for one thread.
class Rounder {
 public:
  Rounder(const Roundings& roundings, size_t stream, std::atomic<bool>& is_extreme)
      : roundings_(roundings),
        random_(roundings.seed * 1000003 + stream + 1),
        is_extreme_(is_extreme) {}

  double to(DType dtype, double value) {
    const Type type = type_of(dtype);
    if (std::isnan(value) || std::abs(value) > type.comfortable) is_extreme_ = true;
    if (roundings_.kind == Roundings::Kind::kNone || !std::isfinite(value)) return value;
    if (roundings_.kind == Roundings::Kind::kNearest && dtype == DType::kF32) {
      return static_cast<float>(value);
    }
    // As frexp and ldexp would give them, in a tenth of the time.
    const int exponent = static_cast<int>(std::bit_cast<uint64_t>(std::abs(value)) >> 52) - 1022;
    // An fp32 value stands for a chain of operations, so its random error is 64 roundings' worth.
    const uint64_t biased =
        std::max(exponent - std::min(type.bits, 18), type.least_exponent) + 1023;
    const auto spacing = std::bit_cast<double>(biased << 52);
    if (roundings_.kind == Roundings::Kind::kNearest)
      return std::nearbyint(value / spacing) * spacing;
    return value + spacing * noise();
  }

  /// As fp32 sums. Most of the reference's time is spent here, so the usual kinds can be
  /// vectorised.
  void all(std::span<double> values) {
    if (roundings_.kind == Roundings::Kind::kRandom) {
      for (double& value : values) value = to(DType::kF32, value);
      return;
    }
    const double comfortable = type_of(DType::kF32).comfortable;
    if (std::ranges::count_if(values,
                              [&](double value) { return !(std::abs(value) <= comfortable); }) > 0)
      is_extreme_ = true;
    if (roundings_.kind == Roundings::Kind::kNone) return;
    for (double& value : values) value = static_cast<float>(value);
  }

  double softplus(double x) {
    if (x > 40) return x;
    if (roundings_.log1p) return std::log1p(std::exp(x));
    const double sum = 1 + std::exp(x);
    if (roundings_.kind == Roundings::Kind::kNearest)
      return std::log(double{static_cast<float>(sum)});
    return std::log(sum + 0x1p-22 * noise());
  }

  /// An operand of a product.
  double operand(double value) { return to(roundings_.working, value); }
  /// What the range of a type adds to the error of `count` values of about this size.
  double range_error(DType dtype, double value, double count = 1) {
    const Type type = type_of(dtype);
    if (!(std::abs(value) <= type.comfortable)) is_extreme_ = true;
    if (roundings_.kind != Roundings::Kind::kRandom) return 0;
    return std::sqrt(count) * std::ldexp(noise(), type.least_exponent);
  }
  double gate(double value) { return to(roundings_.gates, value); }
  /// A sum, which is fp32 in any kernel.
  double operator()(double value) { return to(DType::kF32, value); }

 private:
  double noise() { return static_cast<double>(random_()) / std::minstd_rand::modulus - 0.5; }

  Roundings roundings_;
  std::minstd_rand random_;
  std::atomic<bool>& is_extreme_;
};

}  // namespace samebits::oracle

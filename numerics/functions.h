// The elementary functions. They are built from add, multiply and fma alone, so every processor
// gives the same bits. Each passes NaN on.
#pragma once

#include <cmath>
#include <cstdint>

#include "numerics/portable.h"

namespace samebits::numerics {

/// Unlike fmaxf and fminf, these keep a NaN `value`.
SB_PORTABLE float at_least(float value, float low) {
#ifdef __CUDA_ARCH__
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(low));
  return value;
#else
  if (value == low) return float_of(bits_of(value) & bits_of(low));  // +0 is above -0.
  return value < low ? low : value;
#endif
}

SB_PORTABLE float at_most(float value, float high) { return -at_least(-value, -high); }

namespace detail {

/// Adding this leaves a whole number n in the low bits, as the biased exponent of 2^n.
inline constexpr float kRounder = 0x1.8p23F + 127;

/// e^x = fraction * 2^(rounded - kRounder).
struct Power {
  float fraction;
  float rounded;
};

SB_PORTABLE Power split_exp(float x) {
  const float rounded = fmaf(x, 0x1.715476p0F, kRounder);
  const float n = rounded - kRounder;
  const float rest = fmaf(n, 0x1.05c61p-29F, fmaf(n, -0x1.62e43p-1F, x));
  // A minimax fit on [-ln 2 / 2, ln 2 / 2], with a relative error of 3.1e-9.
  float series = fmaf(rest, 0x1.6a2352p-10F, 0x1.123a6cp-7F);
  series = fmaf(rest, series, 0x1.5558f4p-5F);
  series = fmaf(rest, series, 0x1.55549p-3F);
  series = fmaf(rest, series, 0x1.fffffcp-2F);
  return {fmaf(rest, fmaf(rest, series, 1.0F), 1.0F), rounded};
}

SB_PORTABLE float power_of_two(float rounded) { return float_of(bits_of(rounded) << 23); }

}  // namespace detail

/// Within 1 ulp, through the subnormals to 0 and up to infinity.
SB_PORTABLE float exp(float x) {
  const auto [fraction, rounded] = detail::split_exp(at_most(at_least(x, -105.0F), 89.0F));
  // 2^n itself may be out of range, so it comes in two factors.
  const float shift = x < 0 ? -64.0F : 64.0F;
  return fraction * detail::power_of_two(rounded - shift) * (x < 0 ? 0x1p-64F : 0x1p64F);
}

/// For x from 1 to 2^120, within 1 ulp.
SB_PORTABLE float reciprocal(float x) {
  float estimate = float_of(0x7EF311C7 - bits_of(x));  // Within 5.1%.
  const float error = fmaf(-x, estimate, 1.0F);
  estimate = fmaf(estimate, fmaf(error, error, error), estimate);
  return fmaf(estimate, fmaf(-x, estimate, 1.0F), estimate);
}

/// For x from 2^-100 up, within 1 ulp. Beyond 2^126 it stays as it is there.
SB_PORTABLE float reciprocal_sqrt(float x) {
  x = at_most(x, 0x1p126F);
  float estimate = float_of(0x5F3759DF - (bits_of(x) >> 1));  // Within 3.5%.
  for (int step = 0; step < 2; ++step) {
    // 1 / sqrt(1 - e) = 1 + e / 2 + 3 e^2 / 8 + ..., so each step cubes the error.
    const float error = fmaf(-x * estimate, estimate, 1.0F);
    estimate = fmaf(estimate * error, fmaf(error, 0.375F, 0.5F), estimate);
  }
  return estimate;
}

/// `sigmoid` and `silu` are within 3 ulp down to minus this. Below it they stay as they are there,
/// which is within 2e-33.
inline constexpr float kSigmoidLimit = 80.0F;

SB_PORTABLE float sigmoid(float x) {
  const float inside = at_most(at_least(x, -kSigmoidLimit), kSigmoidLimit);
  const auto [fraction, rounded] = detail::split_exp(-inside);
  return reciprocal(fmaf(fraction, detail::power_of_two(rounded), 1.0F));
}

SB_PORTABLE float silu(float x) { return at_least(x, -kSigmoidLimit) * sigmoid(x); }

/// ln(1 + e^x) as max(x, 0) + 2 atanh(e / (2 + e)) with e = e^-|x|, which cancels nowhere. It is
/// within 3.4 ulp.
SB_PORTABLE float softplus(float x) {
  const float e = exp(-fabsf(x));
  const float twice = e * reciprocal(fmaf(e, 0.5F, 1.0F));
  const float square = twice * twice * 0.25F;
  float series = fmaf(square, 1.0F / 15, 1.0F / 13);
  series = fmaf(square, series, 1.0F / 11);
  series = fmaf(square, series, 1.0F / 9);
  series = fmaf(square, series, 1.0F / 7);
  series = fmaf(square, series, 1.0F / 5);
  series = fmaf(square, series, 1.0F / 3);
  return at_least(x, 0.0F) + fmaf(twice * square, series, twice);
}

}  // namespace samebits::numerics

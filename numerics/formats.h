// The three storage formats. Widening is exact; narrowing rounds to nearest, ties to even.
#pragma once

#include <cstdint>

#include "numerics/portable.h"

namespace samebits::numerics {

struct F32 {
  using Bits = uint32_t;
  static constexpr int kMantissaBits = 23;
  static constexpr Bits kSign = 0x80000000;
  static constexpr Bits kInfinity = 0x7F800000;

  static SB_PORTABLE float widen(Bits bits) { return float_of(bits); }
  static SB_PORTABLE Bits narrow(float value) { return bits_of(value); }
};

/// Drops the low `count` bits of `bits`, rounding to nearest even.
SB_PORTABLE uint32_t round_off(uint32_t bits, int count) {
  const uint32_t below_half = (1U << (count - 1)) - 1;
  return (bits + below_half + ((bits >> count) & 1)) >> count;
}

struct BF16 {
  using Bits = uint16_t;
  static constexpr int kMantissaBits = 7;
  static constexpr Bits kSign = 0x8000;
  static constexpr Bits kInfinity = 0x7F80;

  static SB_PORTABLE float widen(Bits bits) { return float_of(uint32_t{bits} << 16); }

  static SB_PORTABLE Bits narrow(float value) {
#ifdef __CUDA_ARCH__
    return static_cast<Bits>(narrow_pair(value, 0));
#else
    const uint32_t bits = bits_of(value);
    if ((bits & ~F32::kSign) > F32::kInfinity) return 0x7FFF;
    return static_cast<Bits>(round_off(bits, 16));
#endif
  }

  static SB_PORTABLE uint32_t narrow_pair(float low, float high) {
#ifdef __CUDA_ARCH__
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
#else
    return narrow(low) | uint32_t{narrow(high)} << 16;
#endif
  }

  static SB_PORTABLE float widen_high(uint32_t pair) { return float_of(pair & 0xFFFF0000); }
};

struct F16 {
  using Bits = uint16_t;
  static constexpr int kMantissaBits = 10;
  static constexpr Bits kSign = 0x8000;
  static constexpr Bits kInfinity = 0x7C00;

  static SB_PORTABLE float widen(Bits bits) {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const uint32_t sign = (uint32_t{bits} & kSign) << 16;
    const uint32_t magnitude = (uint32_t{bits} & 0x7FFF) << 13;
    if ((bits & kInfinity) == kInfinity) return float_of(sign | F32::kInfinity | magnitude);
    // The product moves the exponent bias, and normalises subnormals on the way.
    return float_of(sign | bits_of(float_of(magnitude) * 0x1p112F));
#endif
  }

  static SB_PORTABLE Bits narrow(float value) {
#ifdef __CUDA_ARCH__
    return static_cast<Bits>(narrow_pair(value, 0));
#else
    const uint32_t magnitude = bits_of(value) & ~F32::kSign;
    if (magnitude > F32::kInfinity) return 0x7FFF;
    const uint32_t sign = (bits_of(value) & F32::kSign) >> 16;
    if (float_of(magnitude) >= 0x1p16F) return static_cast<Bits>(sign | kInfinity);
    if (float_of(magnitude) < 0x1p-14F) {
      // Floats near 0.5 are spaced like fp16 subnormals, so the addition does the rounding.
      return static_cast<Bits>(sign | (bits_of(float_of(magnitude) + 0.5F) - bits_of(0.5F)));
    }
    return static_cast<Bits>(sign | round_off(magnitude - (112U << 23), 13));
#endif
  }

  static SB_PORTABLE uint32_t narrow_pair(float low, float high) {
#ifdef __CUDA_ARCH__
    uint32_t pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
#else
    return narrow(low) | uint32_t{narrow(high)} << 16;
#endif
  }

  static SB_PORTABLE float widen_high(uint32_t pair) { return widen(pair >> 16); }
};

}  // namespace samebits::numerics

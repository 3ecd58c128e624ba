#include "numerics/formats.h"

#include <gtest/gtest.h>

#include <cmath>

namespace samebits::numerics {
namespace {

/// The value of a non-negative pattern, from the format's definition. Infinity's pattern gives the
/// next power of two, which is where rounding treats it as lying.
template <class Format>
double defined_value(uint32_t bits) {
  constexpr int kMantissa = Format::kMantissaBits;
  constexpr int kBias = (Format::kInfinity >> kMantissa) / 2;
  const int exponent = static_cast<int>(bits >> kMantissa);
  const uint32_t significand =
      (bits & ((1U << kMantissa) - 1)) + (exponent > 0 ? 1U << kMantissa : 0);
  return std::ldexp(significand, std::max(exponent, 1) - kBias - kMantissa);
}

template <class Format>
class Formats : public testing::Test {};
using SixteenBit = testing::Types<BF16, F16>;
TYPED_TEST_SUITE(Formats, SixteenBit);

TYPED_TEST(Formats, EveryFiniteValueWidensExactlyAndNarrowsBack) {
  using Format = TypeParam;
  for (uint16_t bits = 0; bits < Format::kInfinity; ++bits) {
    ASSERT_EQ(Format::widen(bits), defined_value<Format>(bits));
    ASSERT_EQ(bits_of(Format::widen(bits | Format::kSign)), bits_of(-Format::widen(bits)));
    ASSERT_EQ(Format::narrow(Format::widen(bits)), bits);
    ASSERT_EQ(Format::narrow(-Format::widen(bits)), bits | Format::kSign);
  }
}

TYPED_TEST(Formats, EveryMidpointRoundsToEven) {
  using Format = TypeParam;
  for (uint32_t below = 0; below < Format::kInfinity; ++below) {
    const auto middle =
        static_cast<float>((defined_value<Format>(below) + defined_value<Format>(below + 1)) / 2);
    ASSERT_EQ(Format::narrow(std::nextafter(middle, 0.0F)), below);
    ASSERT_EQ(Format::narrow(middle), below + below % 2);
    ASSERT_EQ(Format::narrow(std::nextafter(middle, INFINITY)), below + 1);
  }
}

TYPED_TEST(Formats, InfinitiesAndNansKeepTheirKind) {
  using Format = TypeParam;
  EXPECT_EQ(Format::widen(Format::narrow(-INFINITY)), -INFINITY);
  EXPECT_EQ(Format::widen(Format::narrow(0x1.fffffep127F)), INFINITY);
  for (const uint32_t nan : {0x7F800001U, 0xFF800001U, 0x7FC00000U, 0xFFFFFFFFU}) {
    EXPECT_TRUE(std::isnan(Format::widen(Format::narrow(float_of(nan)))));
  }
  EXPECT_TRUE(std::isnan(Format::widen(Format::kInfinity + 1)));
}

}  // namespace
}  // namespace samebits::numerics

#include "numerics/functions.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace samebits::numerics {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLargest = std::numeric_limits<float>::max();
constexpr float kTiniest = std::numeric_limits<float>::denorm_min();

/// A prime, so the sweep meets every pattern of low bits. The bounds below hold with a stride of 1,
/// which takes minutes, and each `worst` is the argument that comes nearest to its bound.
constexpr uint64_t kStride = 1021;

/// In units of the floats' spacing at the true value. Infinity lies at 2^128, as in rounding.
double ulps(double actual, double truth) {
  const auto finite = [](double value) { return std::clamp(value, -0x1p128, 0x1p128); };
  const int exponent = std::ilogb(std::clamp(std::abs(truth), 0x1p-126, 0x1p127));
  return std::ldexp(std::abs(finite(actual) - finite(truth)), 23 - exponent);
}

double distance(double actual, double truth) { return std::abs(actual - truth); }

struct Claim {
  float low = -kInfinity;
  float high = kInfinity;
  double (*error)(double, double) = ulps;
  double bound = 0;
  float worst = 0;
};

testing::AssertionResult holds(float (*function)(float), double (*truth)(double),
                               const Claim& claim) {
  const auto is_within = [&](float x) { return claim.error(function(x), truth(x)) <= claim.bound; };
  const auto failure = [&](float x) {
    return testing::AssertionFailure()
           << "the error at " << x << " is " << claim.error(function(x), truth(x));
  };
  for (const float x : {claim.low, claim.high, claim.worst}) {
    if (!is_within(x)) return failure(x);
  }
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += kStride) {
    const float x = float_of(bits);
    if (x >= claim.low && x <= claim.high && !is_within(x)) return failure(x);
  }
  return testing::AssertionSuccess();
}

double true_exp(double x) { return std::exp(x); }
double true_reciprocal(double x) { return 1 / x; }
double true_sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double true_silu(double x) { return x == -kInfinity ? 0 : x * true_sigmoid(x); }
double true_softplus(double x) { return x > 100 ? x : std::log1p(std::exp(x)); }

TEST(Functions, ExpIsWithinOneUlp) {
  EXPECT_TRUE(holds(exp, true_exp, {.bound = 0.91, .worst = 0x1.4cc98p2F}));
}

TEST(Functions, ExpRunsThroughTheSubnormalsToZero) {
  EXPECT_TRUE(
      holds(exp, true_exp, {.low = -105, .high = -87.34F, .bound = 0.86, .worst = -0x1.5eb8c6p6F}));
  // These straddle ln 2^-150, the midpoint of zero and the least subnormal.
  EXPECT_EQ(bits_of(exp(-103.97F)), bits_of(kTiniest));
  for (const float x : {-103.98F, -kLargest, -kInfinity}) EXPECT_EQ(bits_of(exp(x)), 0);
}

TEST(Functions, ExpOverflowsWhereTheTrueValueDoes) {
  constexpr float kLastFinite = 0x1.62e42ep6F;
  EXPECT_LT(exp(kLastFinite), kInfinity);
  for (const float x : {std::nextafter(kLastFinite, kInfinity), kLargest, kInfinity}) {
    EXPECT_EQ(exp(x), kInfinity);
  }
}

TEST(Functions, ReciprocalIsWithinOneUlpAndExactForPowersOfTwo) {
  EXPECT_TRUE(holds(reciprocal, true_reciprocal,
                    {.low = 1, .high = 0x1p120F, .bound = 0.78, .worst = 0x1.000e16p0F}));
  for (int exponent = 0; exponent <= 120; ++exponent) {
    EXPECT_EQ(reciprocal(std::ldexp(1.0F, exponent)), std::ldexp(1.0F, -exponent));
  }
}

TEST(Functions, ReciprocalSqrtIsWithinOneUlpAndFiniteAtInfinity) {
  const auto truth = [](double x) { return 1 / std::sqrt(x); };
  EXPECT_TRUE(holds(reciprocal_sqrt, +truth,
                    {.low = 0x1p-100F, .high = 0x1p126F, .bound = 1, .worst = 0x1.02d508p0F}));
  EXPECT_EQ(reciprocal_sqrt(kInfinity), 0x1p-63F);
}

TEST(Functions, SigmoidIsWithinThreeUlps) {
  EXPECT_TRUE(holds(sigmoid, true_sigmoid,
                    {.low = -kSigmoidLimit, .bound = 2.62, .worst = -0x1.0a2c04p4F}));
}

TEST(Functions, SiluIsWithinThreeUlps) {
  EXPECT_TRUE(
      holds(silu, true_silu, {.low = -kSigmoidLimit, .bound = 2.87, .worst = -0x1.0af23cp4F}));
}

TEST(Functions, TheSigmoidLimitCostsOnlyATinyAbsoluteError) {
  Claim claim = {.high = -kSigmoidLimit, .error = distance, .bound = 1.81e-35, .worst = -kLargest};
  EXPECT_TRUE(holds(sigmoid, true_sigmoid, claim));
  claim.bound = 1.45e-33;
  EXPECT_TRUE(holds(silu, true_silu, claim));
}

TEST(Functions, SoftplusIsWithinFourUlps) {
  EXPECT_TRUE(holds(softplus, true_softplus, {.bound = 3.31, .worst = -0x1.ba6ecp1F}));
}

TEST(Functions, ZerosGiveTheNearestFloat) {
  for (const float zero : {0.0F, -0.0F}) {
    EXPECT_EQ(exp(zero), 1);  // A log decay of zero must leave a state as it is.
    EXPECT_EQ(sigmoid(zero), 0.5F);
    EXPECT_EQ(bits_of(silu(zero)), bits_of(zero));
    EXPECT_EQ(softplus(zero), static_cast<float>(std::log(2.0)));
  }
}

TEST(Functions, LargeArgumentsReachTheAsymptotes) {
  for (const float x : {kSigmoidLimit, 200.0F, kLargest, kInfinity}) {
    EXPECT_EQ(sigmoid(x), 1);
    EXPECT_EQ(silu(x), x);
    EXPECT_EQ(softplus(x), x);
  }
  // Unlike ln(1 + e^x) in floats, it lasts for as long as e^x does.
  EXPECT_EQ(bits_of(softplus(-103.97F)), bits_of(kTiniest));
  EXPECT_EQ(bits_of(softplus(-kInfinity)), 0);
}

TEST(Functions, EachPassesNanOn) {
  for (const uint32_t bits : {0x7F800001U, 0xFF800001U, 0x7FC00000U, 0xFFC00000U, 0xFFFFFFFFU}) {
    const float nan = float_of(bits);
    for (const float result : {exp(nan), reciprocal(nan), reciprocal_sqrt(nan), sigmoid(nan),
                               silu(nan), softplus(nan), at_least(nan, 0), at_most(nan, 0)}) {
      EXPECT_TRUE(std::isnan(result)) << std::hex << bits;
    }
  }
}

TEST(Functions, LimitsAgreeWithFmaxAndFmin) {
  for (const float limit : {-kInfinity, -kSigmoidLimit, -kTiniest, 0.0F, 1.0F, kInfinity}) {
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += kStride) {
      const double x = float_of(bits);
      if (std::isnan(x)) continue;
      ASSERT_EQ(at_least(float_of(bits), limit), std::fmax(x, limit));
      ASSERT_EQ(at_most(float_of(bits), limit), std::fmin(x, limit));
    }
    EXPECT_EQ(at_least(limit, limit), limit);
    EXPECT_EQ(at_most(limit, limit), limit);
  }
}

// libm leaves this open, and the host must agree with the GPU's instruction.
TEST(Functions, LimitsPutPositiveZeroAboveNegativeZero) {
  for (const float zero : {0.0F, -0.0F}) {
    EXPECT_EQ(bits_of(at_least(zero, -zero)), bits_of(0.0F));
    EXPECT_EQ(bits_of(at_most(zero, -zero)), bits_of(-0.0F));
    EXPECT_EQ(bits_of(at_least(zero, zero)), bits_of(zero));
    EXPECT_EQ(bits_of(at_most(zero, zero)), bits_of(zero));
  }
}

}  // namespace
}  // namespace samebits::numerics

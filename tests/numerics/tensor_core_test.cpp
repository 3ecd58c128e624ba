#include "numerics/tensor_core.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "numerics/formats.h"
#include "numerics/tensor_probe.h"

namespace samebits::numerics {
namespace {

uint32_t canonical(float value) { return std::isnan(value) ? 0x7FFFFFFF : bits_of(value); }

/// Each line has 16 values of a, 16 of b, c, and what an H100 made of them.
template <class Format>
void expect_hardware_results(const std::string& name) {
  std::ifstream file(SAMEBITS_SOURCE_DIR "/tests/numerics/hopper/" + name + ".txt");
  const auto word = [&] {
    uint32_t bits = 0;
    file >> std::hex >> bits;
    return bits;
  };
  for (int line = 1; line <= 1800; ++line) {
    std::array<float, kStepDepth> a;
    std::array<float, kStepDepth> b;
    for (float& value : a) value = Format::widen(word());
    for (float& value : b) value = Format::widen(word());
    const float c = float_of(word());
    const uint32_t expected = word();
    ASSERT_TRUE(file) << line;
    ASSERT_EQ(canonical(tensor_step<Format>(a, b, c)), expected) << line;

    std::vector<float> columns;
    for (const float value : b) columns.insert(columns.end(), 8, value);
    std::vector<float> sums(8, c);
    tensor_product<Format>(a, columns, sums, 8);
    ASSERT_EQ(canonical(sums[line % 8]), expected) << line;
  }
}

TEST(TensorCore, GivesAnH100sBitsInBf16) { expect_hardware_results<BF16>("bf16"); }
TEST(TensorCore, GivesAnH100sBitsInF16) { expect_hardware_results<F16>("f16"); }

TEST(TensorCore, AProductChainsStepsAtEveryScale) {
  constexpr size_t kRows = 70;
  constexpr size_t kDepth = 48;
  constexpr size_t kColumns = 24;
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  for (int exponent = -75; exponent <= 64; ++exponent) {
    const auto draw = [&](size_t count) {
      std::vector<float> values(count);
      for (float& value : values)
        value =
            random() % 8 == 0 ? 0 : BF16::widen(BF16::narrow(std::ldexp(normal(random), exponent)));
      return values;
    };
    const std::vector<float> a = draw(kRows * kDepth);
    const std::vector<float> b = draw(kDepth * kColumns);
    std::vector<float> c(kRows * kColumns);
    tensor_product<BF16>(a, b, c, kColumns);
    for (size_t index = 0; index < c.size(); ++index) {
      float sum = 0;
      for (size_t first = 0; first < kDepth; first += kStepDepth) {
        std::array<float, kStepDepth> column;
        for (size_t term = 0; term < kStepDepth; ++term)
          column[term] = b[(first + term) * kColumns + index % kColumns];
        sum = tensor_step<BF16>(
            std::span(a).subspan(index / kColumns * kDepth + first).first<kStepDepth>(), column,
            sum);
      }
      ASSERT_EQ(canonical(c[index]), canonical(sum)) << exponent << " " << index;
    }
  }
}

using Terms = std::array<float, kStepDepth>;

/// The probe's verdict on a machine that computes each sum by `step`.
template <class Step>
bool verdict_on(Step step) {
  return adds_as_hopper([&](ProbeBlocks& blocks) {
    for (size_t index = 0; index < blocks.c.size(); ++index) {
      Terms a;
      Terms b;
      std::copy_n(&blocks.a[index / 16 * 16], 16, a.begin());
      std::copy_n(&blocks.b[index / 256 * 256 + index % 16 * 16], 16, b.begin());
      blocks.c[index] =
          step(blocks.is_bf16 ? tensor_step<BF16> : tensor_step<F16>, a, b, blocks.c[index]);
    }
  });
}

TEST(TensorProbe, TellsHoppersRuleFromItsNeighbours) {
  EXPECT_TRUE(verdict_on([](auto rule, Terms a, Terms b, float c) { return rule(a, b, c); }));
  // Eight products a step, as on Ampere.
  EXPECT_FALSE(verdict_on([](auto rule, Terms a, Terms b, float c) {
    Terms late = a;
    std::fill_n(late.begin(), 8, 0);
    std::fill_n(a.begin() + 8, 8, 0);
    return rule(late, b, rule(a, b, c));
  }));
  EXPECT_FALSE(verdict_on([](auto rule, Terms a, Terms b, float c) { return rule(a, b, 0) + c; }));
  EXPECT_FALSE(verdict_on([](auto rule, Terms a, Terms b, float c) {
    const float sum = rule(a, b, c);
    return std::isnormal(sum) ? sum : 0;
  }));
}

}  // namespace
}  // namespace samebits::numerics

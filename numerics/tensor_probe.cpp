#include "numerics/tensor_probe.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <type_traits>

#include "numerics/formats.h"

namespace samebits::numerics {
namespace {

constexpr size_t kBlockElements = kStepDepth * kStepDepth;
constexpr int kBlocks = 256;

template <class Format>
ProbeBlocks draw_blocks() {
  ProbeBlocks blocks = {std::is_same_v<Format, BF16>};
  // Products of the lowest are subnormal in fp32 or have subnormal operands.
  const auto centres = blocks.is_bf16 ? std::array{0, 0, -66, 50} : std::array{0, 0, -16, 4};
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): the same verdict each time.
  for (int block = 0; block < kBlocks; ++block) {
    const int centre = centres[block % centres.size()];
    const int spread = 1 + block / 4 % 10;
    const auto draw = [&](int exponent) {
      if (random() % 16 == 0) return 0.0F;
      return std::ldexp(static_cast<float>(static_cast<int32_t>(random())),
                        exponent - 31 + static_cast<int>(random() % (2 * spread)) - spread);
    };
    for (size_t element = 0; element < kBlockElements; ++element) {
      blocks.a.push_back(Format::widen(Format::narrow(draw(centre))));
      blocks.b.push_back(Format::widen(Format::narrow(draw(centre))));
      blocks.c.push_back(draw(2 * centre));
    }
  }
  return blocks;
}

template <class Format>
bool agrees(const std::function<void(ProbeBlocks&)>& multiply) {
  const ProbeBlocks given = draw_blocks<Format>();
  ProbeBlocks found = given;
  multiply(found);
  const auto row = [](const std::vector<float>& all, size_t number) {
    return std::span(all).subspan(number * kStepDepth).template first<kStepDepth>();
  };
  for (size_t index = 0; index < given.c.size(); ++index) {
    const size_t b_row = index / kBlockElements * kStepDepth + index % kStepDepth;
    const float expected =
        tensor_step<Format>(row(given.a, index / kStepDepth), row(given.b, b_row), given.c[index]);
    if (bits_of(expected) != bits_of(found.c[index])) return false;
  }
  return true;
}

}  // namespace

bool adds_as_hopper(const std::function<void(ProbeBlocks&)>& multiply) {
  return agrees<BF16>(multiply) && agrees<F16>(multiply);
}

}  // namespace samebits::numerics

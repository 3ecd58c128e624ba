// How far `chunked` numerics are from fp64. The kernels have the exact oracle's bits, so this is
// their error too.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "numerics/formats.h"
#include "oracles/recurrent.h"
#include "properties/parallel.h"

namespace samebits::oracle {
namespace {

using Floats = std::vector<float>;

enum class Decay : uint8_t { kUsual, kNone, kFast };

struct Inputs {
  Rule rule;
  Decay decay = Decay::kUsual;
  float key_cosine = 0;  ///< Between any two keys of a head.
  bool has_d = true;
  size_t tokens = 2048;
};

/// Gates as the models initialise them, and unit normal bf16 activations.
std::pair<Layer, Row> draw(const Inputs& inputs) {
  const bool is_gdn = inputs.rule == Rule::kGdn;
  Layer layer = {.heads = 8,
                 .groups = 8,
                 .value_dim = 32,
                 .key_dim = 128,
                 .rule = inputs.rule,
                 .is_chunked = true};
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  for (size_t head = 0; head < layer.heads; ++head) {
    const auto spread = [&](size_t turn) { return (static_cast<float>(turn % 8) + 0.5F) / 8; };
    float rate = is_gdn ? 16 * spread(head) : 1 + 15 * spread(head);
    if (inputs.decay != Decay::kUsual) rate *= inputs.decay == Decay::kNone ? 1e-20F : 300;
    layer.rate.push_back(is_gdn ? std::log(rate) : -rate);
    layer.dt_bias.push_back(std::log(std::expm1(1e-3F * std::pow(100.0F, spread(3 * head + 2)))));
  }
  if (!is_gdn && inputs.has_d) layer.d.assign(layer.heads, 1);
  const auto values = [&](size_t size, float cosine = 0) {
    Floats shared(layer.heads * size);
    for (float& value : shared) value = normal(random) * std::sqrt(cosine);
    Floats all(inputs.tokens * shared.size());
    for (size_t index = 0; index < all.size(); ++index) {
      const float value = shared[index % shared.size()] + normal(random) * std::sqrt(1 - cosine);
      all[index] = numerics::BF16::widen(numerics::BF16::narrow(value));
    }
    return all;
  };
  Row row = {{values(layer.key_dim),
              values(layer.key_dim, inputs.key_cosine),
              values(layer.value_dim),
              {},
              values(1),
              values(1)},
             inputs.tokens,
             true};
  row.cuts = {inputs.tokens};
  return {layer, row};
}

double relative_error(const Floats& actual, const std::vector<double>& truth) {
  double error = 0;
  double size = 0;
  for (size_t index = 0; index < truth.size(); ++index) {
    error += std::pow(actual[index] - truth[index], 2);
    size += std::pow(truth[index], 2);
  }
  return std::sqrt(error / size);
}

void at_once(size_t count, const std::function<void(size_t)>& body) {
  harness::parallel_for(count, 2, body);
}

/// The limits are those of FLA's and mamba_ssm's chunked kernels, in docs/chunked.md. With no
/// decay, Mamba2 and its peer both have three independent roundings to bf16: 1.66e-3 times the root
/// of 3.
void expect_within(const char* name, const Inputs& inputs, double out_limit, double state_limit) {
  const auto [layer, row] = draw(inputs);
  const Outcome<double> truth = reference(layer, row, {}, at_once);
  const Outcome<float> outcome = exact(layer, row, at_once);
  const double out = relative_error(outcome.out, truth.out);
  const double state = relative_error(outcome.states[0], truth.states[0]);
  fmt::print("{:32} output {:.2e}, state {:.2e}\n", name, out, state);
  EXPECT_LE(out, out_limit) << name;
  EXPECT_LE(state, state_limit) << name;
}

TEST(ChunkedError, OfGdnIsWithinThePeers) {
  expect_within("usual", {Rule::kGdn}, 3.94e-3, 3.15e-3);
  expect_within("fast decay", {Rule::kGdn, Decay::kFast}, 3.94e-3, 3.15e-3);
  expect_within("no decay", {Rule::kGdn, Decay::kNone}, 4.42e-3, 3.83e-3);
  expect_within("no decay, keys at a cosine of 0.5", {Rule::kGdn, Decay::kNone, 0.5F}, 4.82e-3,
                4.27e-3);
  expect_within("no decay, keys at a cosine of 0.9", {Rule::kGdn, Decay::kNone, 0.9F}, 4.82e-3,
                4.27e-3);
}

TEST(ChunkedError, OfMamba2IsWithinThePeers) {
  expect_within("usual", {Rule::kMamba2}, 2.11e-3, 1.66e-3);
  expect_within("no d", {.rule = Rule::kMamba2, .has_d = false}, 2.37e-3, 1.66e-3);
  expect_within("fast decay", {Rule::kMamba2, Decay::kFast}, 2.00e-3, 1.74e-3);
  expect_within("no decay", {Rule::kMamba2, Decay::kNone}, 2.88e-3, 1.68e-3);
  expect_within("no decay, keys at a cosine of 0.5", {Rule::kMamba2, Decay::kNone, 0.5F}, 2.88e-3,
                1.66e-3);
}

/// A difference of running sums would lose the small gates after a huge one, or be NaN.
TEST(ChunkedError, StaysSmallWithGatesOfAnyFiniteSize) {
  for (const Rule rule : {Rule::kGdn, Rule::kMamba2}) {
    for (const float huge : {100.0F, 1e10F, std::numeric_limits<float>::max()}) {
      auto [layer, row] = draw({.rule = rule, .tokens = 200});
      for (size_t index = 0; index < row.a.size(); index += 37)
        row.a[index] = index % 2 == 0 ? huge : -huge;
      // Mamba2's step also scales its input.
      layer.dt_max = 100;
      const Outcome<double> truth = reference(layer, row);
      const Outcome<float> outcome = exact(layer, row);
      EXPECT_LT(relative_error(outcome.out, truth.out), 4e-3) << huge;
      EXPECT_LT(relative_error(outcome.states[0], truth.states[0]), 4e-3) << huge;
    }
  }
}

}  // namespace
}  // namespace samebits::oracle

#include "oracles/recurrent.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <span>

#include "numerics/formats.h"
#include "properties/format/safetensors.h"

namespace samebits::oracle {
namespace {

using testing::ElementsAre;
using Floats = std::vector<float>;

/// Tensors that make_fixtures.py recorded from transformers.
class Fixture {
 public:
  explicit Fixture(const std::string& name)
      : file_(SAMEBITS_SOURCE_DIR "/tests/oracles/fixtures/" + name + ".safetensors") {}

  Floats operator[](const std::string& name) const {
    const auto bytes = file_.get(name, {"F32"}).bytes;
    Floats values(bytes.size() / sizeof(float));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  [[nodiscard]] bool has(const std::string& name) const { return file_.has(name); }

  /// The token counts at which the module's calls ended.
  [[nodiscard]] std::vector<size_t> cuts() const {
    const auto counts = file_.get("cuts", {"I64"}).integers();
    return {counts.begin(), counts.end()};
  }

 private:
  harness::Safetensors file_;
};

/// Slices `first` up to `last` of a tensor whose outermost extent is `count`.
Floats slices(const Floats& all, size_t count, size_t first, size_t last) {
  const size_t size = all.size() / count;
  const auto part = std::span(all).subspan(first * size, (last - first) * size);
  return {part.begin(), part.end()};
}

/// The fixtures are themselves fp32, with a few roundings for each token.
constexpr double kTolerance = 2e-6;

/// A sum can cancel, so each element may also err relative to the RMS of its own block. One scale
/// for the whole tensor would hide the heads whose values are small.
template <class Real>
testing::AssertionResult is_close(const std::vector<Real>& actual, const Floats& expected,
                                  size_t block) {
  if (expected.empty() || actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " elements for " << expected.size();
  }
  for (size_t first = 0; first < expected.size(); first += block) {
    const auto part = std::span(expected).subspan(first, block);
    const double rms = std::sqrt(std::inner_product(part.begin(), part.end(), part.begin(), 0.0) /
                                 static_cast<double>(block));
    for (size_t index = first; index < first + block; ++index) {
      const double error = std::abs(double{actual[index]} - expected[index]);
      if (error <= kTolerance * (std::abs(expected[index]) + rms)) continue;  // False for a NaN.
      return testing::AssertionFailure()
             << fmt::format("element {} is {}, not {}", index, actual[index], expected[index]);
    }
  }
  return testing::AssertionSuccess();
}

struct Exact {
  static auto run(const Layer& layer, const Row& row) { return exact(layer, row); }
  static auto run_rounding(const Layer& layer, const Row& row) { return exact(layer, row); }
};

struct Reference {
  static auto run(const Layer& layer, const Row& row) { return reference(layer, row); }
  static auto run_rounding(const Layer& layer, const Row& row) {
    return reference(layer, row, {.kind = Roundings::Kind::kNearest});
  }
};

template <class Oracle>
class RecurrentOracle : public testing::Test {};
using Oracles = testing::Types<Exact, Reference>;
TYPED_TEST_SUITE(RecurrentOracle, Oracles);

TYPED_TEST(RecurrentOracle, MatchesTheDeltaRuleOfTransformers) {
  const Fixture fixture("delta_rule");
  Layer layer = {.dtype = DType::kF32, .heads = 6, .groups = 2, .value_dim = 8, .key_dim = 40};
  layer.rule = Rule::kGdn;
  Row row = {{fixture["query"], fixture["key"], fixture["value"], {}, fixture["a"], fixture["b"]}};
  row.tokens = row.a.size() / layer.heads;
  row.state = fixture["state"];
  row.cuts = {row.tokens};
  for (const std::string name : {"plain", "l2_norm"}) {
    SCOPED_TRACE(name);
    layer.l2_norm = name == "l2_norm";
    const auto outcome = TypeParam::run(layer, row);
    EXPECT_TRUE(is_close(outcome.out, fixture[name + ".out"], layer.value_dim));
    EXPECT_TRUE(
        is_close(outcome.states.at(0), fixture[name + ".state"], layer.value_dim * layer.key_dim));
  }
}

/// What the two recorded modules have in common.
Layer module_layer(const Fixture& fixture) {
  return {.dtype = DType::kF32,
          .heads = 6,
          .value_dim = 12,
          .key_dim = 8,
          .width = 4,
          .conv_weight = fixture["conv1d.weight"],
          .rate = fixture["A_log"],
          .dt_bias = fixture["dt_bias"],
          .norm_weight = fixture["norm.weight"]};
}

/// Runs one row from the start of each of the module's calls to the end of the last.
template <class Oracle>
void expect_matches_module(const Layer& layer, const Fixture& fixture) {
  const std::vector<size_t> cuts = fixture.cuts();
  const auto after = [&](const std::string& name, size_t call) {
    return slices(fixture[name], cuts.size(), call, call + 1);
  };
  for (size_t first = 0; first < cuts.size(); ++first) {
    const size_t start = first == 0 ? 0 : cuts[first - 1];
    SCOPED_TRACE(fmt::format("from token {}", start));
    const auto rest = [&](const std::string& name) {
      return fixture.has(name) ? slices(fixture[name], cuts.back(), start, cuts.back()) : Floats();
    };
    Row row = {{.z = rest("z"), .a = rest("a"), .b = rest("b")}, cuts.back() - start};
    row.x = rest("x");
    if (first > 0) {
      row.window = after("windows", first - 1);
      row.state = after("states", first - 1);
    }
    for (size_t call = first; call < cuts.size(); ++call) row.cuts.push_back(cuts[call] - start);

    const auto outcome = Oracle::run(layer, row);
    EXPECT_TRUE(is_close(outcome.out, rest("out"), layer.norm_size));
    for (size_t call = first; call < cuts.size(); ++call) {
      SCOPED_TRACE(fmt::format("after token {}", cuts[call]));
      EXPECT_EQ(outcome.windows.at(call - first), after("windows", call));
      EXPECT_TRUE(is_close(outcome.states.at(call - first), after("states", call),
                           layer.value_dim * layer.key_dim));
    }
  }
}

TYPED_TEST(RecurrentOracle, MatchesTheGatedDeltaNetOfQwen) {
  const Fixture fixture("gated_delta_net");
  Layer layer = module_layer(fixture);
  layer.rule = Rule::kGdn;
  layer.groups = 2;
  layer.norm_size = layer.value_dim;
  layer.epsilon = 1e-6F;
  expect_matches_module<TypeParam>(layer, fixture);
}

TYPED_TEST(RecurrentOracle, MatchesTheMamba2MixerOfNemotron) {
  const Fixture fixture("mamba2");
  Layer layer = module_layer(fixture);
  layer.rule = Rule::kMamba2;
  layer.groups = 3;
  layer.conv_bias = fixture["conv1d.bias"];
  for (float& rate : layer.rate) rate = -std::exp(rate);
  layer.d = fixture["D"];
  layer.norm_size = layer.heads * layer.value_dim / layer.groups;
  layer.gate_first = true;
  layer.epsilon = 1e-5F;
  expect_matches_module<TypeParam>(layer, fixture);
}

TYPED_TEST(RecurrentOracle, AShortRowKeepsTheTailOfTheOldWindow) {
  // With these taps, an output's decimal digits are its inputs, oldest first.
  const Layer layer = {
      .dtype = DType::kF32, .width = 4, .silu = false, .conv_weight = {1000, 100, 10, 1}};
  Row row = {{}, 2};
  row.x = {4, 5};
  row.cuts = {0, 1, 2};
  const auto fresh = TypeParam::run(layer, row);
  EXPECT_THAT(fresh.out, ElementsAre(4, 45));
  EXPECT_THAT(fresh.windows, ElementsAre(Floats{0, 0, 0}, Floats{0, 0, 4}, Floats{0, 4, 5}));

  row.window = {1, 2, 3};
  const auto resumed = TypeParam::run(layer, row);
  EXPECT_THAT(resumed.out, ElementsAre(1234, 2345));
  EXPECT_THAT(resumed.windows, ElementsAre(Floats{1, 2, 3}, Floats{2, 3, 4}, Floats{3, 4, 5}));
}

/// A state of one element that never decays, gains 3/8 of each value and is the output.
template <class Oracle>
auto run_counter(DType state_dtype, float start, bool is_prefill) {
  Layer layer = {DType::kF32, state_dtype, 1, 1, 1, 1};
  layer.rule = Rule::kMamba2;
  layer.softplus = false;
  layer.rate = {0};
  const Floats ones(129, 1);
  Row row = {{.query = ones, .key = ones, .value = ones, .a = Floats(ones.size(), 0.375F)}};
  row.value[0] = row.value[64] = 2;  // So the count is not whole when a prefill rounds it.
  row.tokens = ones.size();
  row.is_prefill = is_prefill;
  row.state = {start};
  row.cuts = {5, row.tokens};
  return Oracle::run_rounding(layer, row);
}

/// From these values on, each type holds the whole numbers and nothing between them.
constexpr std::pair<DType, float> kWholeFrom[] = {{DType::kBF16, 128}, {DType::kF16, 1024}};

TYPED_TEST(RecurrentOracle, ADecodeRoundsA16BitStateAfterEachToken) {
  for (const auto& [dtype, start] : kWholeFrom) {
    const auto outcome = run_counter<TypeParam>(dtype, start, false);
    // The two gains of 3/4 round up. Each of the others reaches the output and is then lost.
    EXPECT_EQ(outcome.out[0], start + 0.75);
    for (size_t token = 1; token < 64; ++token) EXPECT_EQ(outcome.out[token], start + 1.375);
    EXPECT_THAT(outcome.states, ElementsAre(ElementsAre(start + 1), ElementsAre(start + 2)));
  }
}

TYPED_TEST(RecurrentOracle, APrefillRoundsA16BitStateEvery64Tokens) {
  for (const auto& [dtype, start] : kWholeFrom) {
    SCOPED_TRACE(start);
    const auto outcome = run_counter<TypeParam>(dtype, start, true);
    // A cut rounds only its copy, here from 2.25.
    EXPECT_THAT(outcome.states[0], ElementsAre(start + 2));
    EXPECT_EQ(outcome.out[5], start + 2.625);
    EXPECT_EQ(outcome.out[63], start + 24.375);
    EXPECT_EQ(outcome.out[64], start + 24 + 0.75);
    EXPECT_EQ(outcome.out[127], start + 48.375);
    EXPECT_EQ(outcome.out[128], start + 48 + 0.375);
    EXPECT_THAT(outcome.states[1], ElementsAre(start + 48));
  }
}

TYPED_TEST(RecurrentOracle, AnFp32StateIsTheSameInADecodeAndAPrefill) {
  for (const bool is_prefill : {false, true}) {
    EXPECT_THAT(run_counter<TypeParam>(DType::kF32, 128, is_prefill).states,
                ElementsAre(ElementsAre(130.25), ElementsAre(177.125)));
  }
}

constexpr size_t kDriftTokens = 4096;

/// Unit normal bf16 inputs, and steps of about 0.1.
std::pair<Layer, Row> long_row(Rule rule, float log_decay) {
  const size_t lines = rule == Rule::kGdn ? 128 : 64;
  Layer layer = {.heads = 2, .groups = 2, .value_dim = lines, .key_dim = 128, .rule = rule};
  layer.dt_bias.assign(layer.heads, -2.7F);  // The mean of softplus(normal - 2.7) is about 0.1.
  layer.rate.assign(layer.heads, rule == Rule::kGdn ? std::log(-10 * log_decay) : 10 * log_decay);
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  const auto draw = [&](size_t size) {
    Floats values(kDriftTokens * layer.heads * size);
    for (float& value : values)
      value = numerics::BF16::widen(numerics::BF16::narrow(normal(random)));
    return values;
  };
  Row row = {{draw(layer.key_dim), draw(layer.key_dim), draw(lines), {}, draw(1), draw(1)}};
  row.tokens = kDriftTokens;
  row.cuts = {kDriftTokens};
  return {layer, row};
}

double relative_error(const Floats& actual, const std::vector<double>& truth, size_t last) {
  double error = 0;
  double size = 0;
  for (size_t index = truth.size() - last; index < truth.size(); ++index) {
    error += std::pow(actual[index] - truth[index], 2);
    size += std::pow(truth[index], 2);
  }
  return std::sqrt(error / size);
}

/// Relative L2 errors of the last 256 outputs.
struct Drift {
  double prefill;
  double decode;
};

/// For an fp32, an fp16 and a bf16 state. Prints a line for each, with the final state's error too.
std::array<Drift, 3> measure_drift(Rule rule, float log_decay) {
  auto [layer, row] = long_row(rule, log_decay);
  const Outcome<double> truth = reference(layer, row);
  const auto measure = [&](bool is_prefill) {
    row.is_prefill = is_prefill;
    const Outcome<float> outcome = exact(layer, row);
    const double out = relative_error(outcome.out, truth.out, 256 * layer.heads * layer.value_dim);
    fmt::print("  {:11.2e} {:9.2e}", out,
               relative_error(outcome.states[0], truth.states[0], truth.states[0].size()));
    return out;
  };
  const auto line = [&](DType state_dtype, const char* name) {
    layer.state_dtype = state_dtype;
    fmt::print("{:6} {:9} {:5}", rule == Rule::kGdn ? "gdn" : "mamba2", log_decay, name);
    const Drift drift = {measure(true), measure(false)};
    fmt::print("\n");
    return drift;
  };
  return {line(DType::kF32, "f32"), line(DType::kF16, "f16"), line(DType::kBF16, "bf16")};
}

TEST(RecurrentDrift, GrowsWithCoarserAndMoreFrequentRounding) {
  constexpr double kOutputFloor = 1.7e-3;  // The RMS relative error of rounding to bf16.
  fmt::print("rule   log decay state  prefill out     state   decode out     state\n");
  for (const Rule rule : {Rule::kGdn, Rule::kMamba2}) {
    for (const float log_decay : {-0.1F, -1e-4F}) {
      SCOPED_TRACE(fmt::format("rule {}, log decay {}", static_cast<int>(rule), log_decay));
      const auto [f32, f16, bf16] = measure_drift(rule, log_decay);
      EXPECT_NEAR(f32.prefill, kOutputFloor, 0.1 * kOutputFloor);
      EXPECT_EQ(f32.decode, f32.prefill);
      EXPECT_LT(f16.decode, bf16.decode / 2);
      // A slow decay keeps every rounding error in the state for longer.
      EXPECT_GT(bf16.decode, (log_decay == -0.1F ? 1.5 : 5) * bf16.prefill);
    }
  }
}

}  // namespace
}  // namespace samebits::oracle

// The equations in fp64 with libm. It shares no arithmetic with the kernels or the exact oracle.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>
#include <span>
#include <utility>

#include "oracles/layer.h"

namespace samebits::oracle {
namespace {

using Doubles = std::vector<double>;

struct Type {
  int bits;  ///< Of precision.
  int least_exponent;
  double comfortable;  ///< Beyond this, some correct order of operations may overflow.
};

Type type_of(DType dtype) {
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
  double gate(double value) { return to(roundings_.gates, value); }
  /// A sum, which is fp32 in any kernel.
  double operator()(double value) { return to(DType::kF32, value); }

 private:
  double noise() { return static_cast<double>(random_()) / std::minstd_rand::modulus - 0.5; }

  Roundings roundings_;
  std::minstd_rand random_;
  std::atomic<bool>& is_extreme_;
};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return x * sigmoid(x); }

double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

struct Stages {
  const Layer& layer;
  const Row& row;
  const Roundings& roundings;
  std::atomic<bool> is_extreme = false;

  void conv_token(size_t token, Doubles& out) {
    Rounder round(roundings, 3 * token, is_extreme);
    const size_t channels = layer.conv_weight.size() / layer.width;
    for (size_t channel = 0; channel < channels; ++channel) {
      double sum = layer.conv_bias.empty() ? 0 : layer.conv_bias[channel];
      for (size_t tap = 0; tap < layer.width; ++tap) {
        const double weight = layer.conv_weight[channel * layer.width + tap];
        sum +=
            round.operand(weight * conv_input(layer, row, token, layer.width - 1 - tap, channel));
      }
      out[token * channels + channel] = round.to(layer.dtype, layer.silu ? silu(round(sum)) : sum);
    }
  }

  void norm_token(size_t token, Doubles& out) {
    Rounder round(roundings, 3 * token + 1, is_extreme);
    const size_t channels = layer.heads * layer.value_dim;
    const size_t size = layer.norm_size;
    for (size_t first = 0; first < channels; first += size) {
      const std::span x(&out[token * channels + first], size);
      const auto gate = [&](size_t index) {
        return silu(round(row.z[token * channels + first + index]));
      };
      for (size_t index = 0; index < size && layer.gate_first; ++index) x[index] *= gate(index);
      const double rms = std::sqrt(round(dot(x, x)) / static_cast<double>(size) + layer.epsilon);
      for (size_t index = 0; index < size; ++index) {
        const double weight = layer.norm_weight[(first + index) % layer.norm_weight.size()];
        const double normed = round.operand(x[index] / rms) * weight;
        x[index] = round.to(layer.dtype, layer.gate_first ? normed : normed * gate(index));
      }
    }
  }

  Doubles vector_of(const Doubles& all, size_t token, size_t head, double scale,
                    Rounder& round) const {
    const size_t group = head * layer.groups / layer.heads;
    const std::span raw(&all[(token * layer.groups + group) * layer.key_dim], layer.key_dim);
    if (layer.rule != Rule::kGdn) scale = 1;
    if (layer.rule == Rule::kGdn && layer.l2_norm) scale /= std::sqrt(round(dot(raw, raw)) + 1e-6);
    Doubles vector(raw.size());
    std::ranges::transform(raw, vector.begin(),
                           [&](double element) { return round.operand(element * scale); });
    return vector;
  }

  /// The log of the decay, and GDN's beta or Mamba2's step.
  std::pair<double, double> gates_of(size_t token, size_t head, Rounder& round) const {
    const double a = row.a[token * layer.heads + head];
    const double biased = round.gate(a + (layer.dt_bias.empty() ? 0 : layer.dt_bias[head]));
    if (layer.rule == Rule::kMamba2) {
      const double step = std::clamp<double>(
          round.gate(layer.softplus ? round.softplus(biased) : biased), layer.dt_min, layer.dt_max);
      return {step * layer.rate[head], step};
    }
    const double b = round(row.b[token * layer.heads + head]);
    const double most = layer.double_beta ? 2 : 1;
    if (layer.rate.empty()) return {layer.takes_decays ? a : round.gate(a), round.gate(most * b)};
    return {round.gate(-std::exp(double{layer.rate[head]}) * round.softplus(biased)),
            round.gate(most * sigmoid(b))};
  }

  /// The running sum of a chunk's log decays, and what a kernel holds of it.
  struct Sums {
    double exact = 0;
    double held = 0;
  };

  double decay_of(double gate, size_t token, Sums& sums, Rounder& round) const {
    if (layer.takes_decays) return round.gate(gate);
    if (roundings.chunk == 0) return round(std::exp(round(gate)));
    if (token % roundings.chunk == 0) sums = {};
    sums.exact += gate;
    const double before = std::exchange(sums.held, round(sums.exact));
    return round(std::exp(sums.held - before));
  }

  void step(size_t token, size_t head, const ScanInputs<double>& inputs, Doubles& state,
            Doubles& out, Sums& sums, Rounder& round) const {
    const double scale =
        layer.scale != 0 ? layer.scale : 1 / std::sqrt(static_cast<double>(layer.key_dim));
    const Doubles key = vector_of(inputs.key, token, head, 1, round);
    const Doubles query = vector_of(inputs.query, token, head, scale, round);
    const auto [log_decay, gain] = gates_of(token, head, round);
    const double decay = decay_of(log_decay, token, sums, round);
    for (size_t line = 0; line < layer.value_dim; ++line) {
      const size_t at = (token * layer.heads + head) * layer.value_dim + line;
      const std::span s(&state[line * layer.key_dim], layer.key_dim);
      for (double& element : s) element *= decay;
      const double prediction = layer.rule == Rule::kGdn ? round.operand(dot(s, key)) : 0;
      const double u = round.operand(gain * (inputs.value[at] - prediction));
      for (size_t column = 0; column < s.size(); ++column) s[column] += u * key[column];
      round.all(s);
      double result = round(dot(s, query));
      if (!layer.d.empty()) result += round(layer.d[head] * inputs.value[at]);
      if (!inputs.z.empty()) result *= silu(round(inputs.z[at]));
      out[at] = round.to(layer.dtype, result);
    }
  }

  void scan_head(size_t head, const ScanInputs<double>& inputs, Outcome<double>& outcome) {
    Rounder round(roundings, 3 * head + 2, is_extreme);
    const auto stored = [&](double value) { return round.to(layer.state_dtype, value); };
    Doubles state = initial_state<double>(layer, row, head);
    Sums sums;
    for (size_t seen = 0; seen <= row.tokens; ++seen) {
      if (seen > 0) step(seen - 1, head, inputs, state, outcome.out, sums, round);
      for (size_t cut = 0; cut < row.cuts.size(); ++cut) {
        if (row.cuts[cut] == seen)
          std::ranges::transform(state, &outcome.states[cut][head * state.size()], stored);
      }
      if (seen > 0 && layer.state_dtype != DType::kF32 && rounds_after(row, seen)) {
        std::ranges::transform(state, state.begin(), stored);
      }
    }
  }
};

}  // namespace

Outcome<double> reference(const Layer& layer, const Row& row, const Roundings& roundings,
                          const ForEach& for_each) {
  Stages stages = {layer, row, roundings};
  Outcome<double> outcome = run_stages<double>(layer, row, stages, for_each);
  // No fp32 kernel gets such an input times a gate that underflows right, though the product is
  // small.
  const auto is_huge = [](float value) {
    return std::abs(value) > type_of(DType::kF32).comfortable;
  };
  const auto has_huge = [&](const std::vector<float>* input) {
    return std::ranges::any_of(*input, is_huge);
  };
  outcome.is_extreme = stages.is_extreme ||
                       std::ranges::any_of(std::array{&row.x, &row.value, &row.state}, has_huge);
  return outcome;
}

}  // namespace samebits::oracle

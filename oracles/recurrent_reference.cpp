// The equations in fp64 with libm. It shares no arithmetic with the kernels or the exact oracle.
#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <span>
#include <utility>

#include "oracles/chunk_errors.h"
#include "oracles/layer.h"
#include "oracles/rounder.h"

namespace samebits::oracle {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return x * sigmoid(x); }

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

  [[nodiscard]] std::span<const double> raw_vector(const Doubles& all, size_t token,
                                                   size_t head) const {
    const size_t group = head * layer.groups / layer.heads;
    return {&all[(token * layer.groups + group) * layer.key_dim], layer.key_dim};
  }

  Doubles vector_of(const Doubles& all, size_t token, size_t head, double scale,
                    Rounder& round) const {
    const std::span raw = raw_vector(all, token, head);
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
            Doubles& out, Sums& sums, ChunkErrors* chunk, Rounder& round) const {
    const double scale =
        layer.scale != 0 ? layer.scale : 1 / std::sqrt(static_cast<double>(layer.key_dim));
    const Doubles key = vector_of(inputs.key, token, head, 1, round);
    const Doubles query = vector_of(inputs.query, token, head, scale, round);
    const auto [log_decay, gain] = gates_of(token, head, round);
    const double decay = decay_of(log_decay, token, sums, round);
    if (chunk != nullptr)
      chunk->start_token(token, raw_vector(inputs.key, token, head), key, query, decay, gain);
    for (size_t line = 0; line < layer.value_dim; ++line) {
      const size_t at = (token * layer.heads + head) * layer.value_dim + line;
      const std::span s(&state[line * layer.key_dim], layer.key_dim);
      for (double& element : s) element *= decay;
      const double prediction = layer.rule == Rule::kGdn ? round.operand(dot(s, key)) : 0;
      const auto errors = chunk != nullptr ? chunk->of_line(s, inputs.value[at], prediction)
                                           : ChunkErrors::OfLine{};
      const double u = round.operand(gain * (inputs.value[at] - prediction)) + errors.u;
      for (size_t column = 0; column < s.size(); ++column) s[column] += u * key[column];
      round.all(s);
      double result = round(dot(s, query)) + errors.out;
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
    ChunkErrors chunk(layer, round);
    const bool rounds_chunks =
        layer.is_chunked && row.is_prefill && roundings.kind != Roundings::Kind::kNone;
    for (size_t seen = 0; seen <= row.tokens; ++seen) {
      if (seen > 0)
        step(seen - 1, head, inputs, state, outcome.out, sums, rounds_chunks ? &chunk : nullptr,
             round);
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

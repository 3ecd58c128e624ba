// The order of operations that docs/recurrent.md promises, as plain loops.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "oracles/exact.h"

namespace samebits::oracle {
namespace {

/// Neighbours, then neighbouring pairs, and so on. The count is a power of two.
float pairwise_sum(std::span<float> terms) {
  for (size_t count = terms.size() / 2; count > 0; count /= 2) {
    for (size_t index = 0; index < count; ++index)
      terms[index] = terms[2 * index] + terms[2 * index + 1];
  }
  return terms[0];
}

/// Term i goes to running sum i mod 32.
float dot(std::span<const float> a, std::span<const float> b) {
  std::array<float, 32> sums = {};
  for (size_t first = 0; first < a.size(); first += sums.size()) {
    for (size_t index = 0; index < std::min(sums.size(), a.size() - first); ++index) {
      sums[index] = std::fma(a[first + index], b[first + index], sums[index]);
    }
  }
  return pairwise_sum(sums);
}

struct Stages {
  const Layer& layer;
  const Row& row;

  void conv_token(size_t token, Floats& out) const {
    const size_t channels = layer.conv_weight.size() / layer.width;
    for (size_t channel = 0; channel < channels; ++channel) {
      float sum = or_zero(layer.conv_bias, channel);
      for (size_t tap = 0; tap < layer.width; ++tap) {
        sum = std::fma(layer.conv_weight[channel * layer.width + tap],
                       conv_input(layer, row, token, layer.width - 1 - tap, channel), sum);
      }
      out[token * channels + channel] =
          rounded(layer.silu ? numerics::silu(sum) : sum, layer.dtype);
    }
  }

  void norm_token(size_t token, Floats& out) const {
    const size_t channels = layer.heads * layer.value_dim;
    const size_t size = layer.norm_size;
    for (size_t first = 0; first < channels; first += size) {
      const std::span x(&out[token * channels + first], size);
      const std::span z(&row.z[token * channels + first], size);
      Floats squares(std::bit_ceil((size + 7) / 8));
      for (size_t index = 0; index < size; ++index) {
        if (layer.gate_first) x[index] *= numerics::silu(z[index]);
        squares[index / 8] = std::fma(x[index], x[index], squares[index / 8]);
      }
      const float factor = 1 / std::sqrt(std::fma(pairwise_sum(squares),
                                                  1 / static_cast<float>(size), layer.epsilon));
      for (size_t index = 0; index < size; ++index) {
        x[index] =
            x[index] * factor * layer.norm_weight[(first + index) % layer.norm_weight.size()];
        if (!layer.gate_first) x[index] *= numerics::silu(z[index]);
        x[index] = rounded(x[index], layer.dtype);
      }
    }
  }

  /// A head's key or query.
  [[nodiscard]] Floats vector_of(const Floats& all, size_t token, size_t head, float scale) const {
    const size_t group = head / (layer.heads / layer.groups);
    const std::span raw(&all[(token * layer.groups + group) * layer.key_dim], layer.key_dim);
    Floats vector(raw.begin(), raw.end());
    if (layer.rule != Rule::kGdn) return vector;
    const float factor =
        layer.l2_norm ? scale * numerics::reciprocal_sqrt(dot(raw, raw) + 1e-6F) : scale;
    for (float& element : vector) element *= factor;
    return vector;
  }

  void step(size_t token, size_t head, const ScanInputs<float>& inputs, Floats& state,
            Floats& out) const {
    const Floats key = vector_of(inputs.key, token, head, 1);
    const Floats query = vector_of(inputs.query, token, head, query_scale(layer));
    const auto [decay, gain] = gates_of(layer, row, token, head);
    for (size_t line = 0; line < layer.value_dim; ++line) {
      const size_t at = (token * layer.heads + head) * layer.value_dim + line;
      const std::span s(&state[line * layer.key_dim], layer.key_dim);
      const float value = inputs.value[at];
      const float u =
          gain * (layer.rule == Rule::kGdn ? std::fma(-decay, dot(s, key), value) : value);
      for (size_t column = 0; column < s.size(); ++column) {
        s[column] = std::fma(u, key[column], decay * s[column]);
      }
      float result = dot(s, query);
      if (!layer.d.empty()) result = std::fma(layer.d[head], value, result);
      if (!inputs.z.empty()) result *= numerics::silu(inputs.z[at]);
      out[at] = rounded(result, layer.dtype);
    }
  }

  void scan_head(size_t head, const ScanInputs<float>& inputs, Outcome<float>& outcome) const {
    if (layer.is_chunked && row.is_prefill) {
      scan_chunks(layer, row, head, inputs, outcome);
      return;
    }
    Floats state = initial_state<float>(layer, row, head);
    const auto stored = [&](float value) { return rounded(value, layer.state_dtype); };
    for (size_t seen = 0;; ++seen) {
      for (size_t cut = 0; cut < row.cuts.size(); ++cut) {
        if (row.cuts[cut] != seen) continue;
        std::ranges::transform(state, &outcome.states[cut][head * state.size()], stored);
      }
      if (seen == row.tokens) return;
      if (rounds_after(row, seen)) std::ranges::transform(state, state.begin(), stored);
      step(seen, head, inputs, state, outcome.out);
    }
  }
};

}  // namespace

void in_turn(size_t count, const std::function<void(size_t)>& body) {
  for (size_t index = 0; index < count; ++index) body(index);
}

Outcome<float> exact(const Layer& layer, const Row& row, const ForEach& for_each) {
  const Stages stages = {layer, row};
  return run_stages<float>(layer, row, stages, for_each);
}

}  // namespace samebits::oracle

// How a layer's stages feed each other. This moves values and computes none.
#pragma once

#include <vector>

#include "oracles/recurrent.h"

namespace samebits::oracle {

/// The conv's input `back` tokens before `token`, from the stored window if that is before the row.
inline float conv_input(const Layer& layer, const Row& row, size_t token, size_t back,
                        size_t channel) {
  const size_t channels = layer.conv_weight.size() / layer.width;
  const size_t history = layer.width - 1;
  if (back <= token) return row.x[(token - back) * channels + channel];
  return row.window.empty() ? 0 : row.window[channel * history + history - (back - token)];
}

inline std::vector<float> window_after(const Layer& layer, const Row& row, size_t tokens) {
  std::vector<float> window;
  for (size_t channel = 0; channel < layer.conv_weight.size() / layer.width; ++channel) {
    for (size_t back = layer.width - 1; back > 0; --back) {
      window.push_back(conv_input(layer, row, tokens, back, channel));
    }
  }
  return window;
}

template <class Real>
void split_channels(const Layer& layer, const std::vector<Real>& mixed, ScanInputs<Real>& inputs) {
  const auto keys = static_cast<ptrdiff_t>(layer.groups * layer.key_dim);
  const auto values = static_cast<ptrdiff_t>(layer.heads * layer.value_dim);
  auto next = mixed.begin();
  const auto take = [&](std::vector<Real>& part, ptrdiff_t count) {
    part.insert(part.end(), next, next + count);
    next += count;
  };
  while (next != mixed.end()) {
    if (layer.rule == Rule::kGdn) {
      take(inputs.query, keys);
      take(inputs.key, keys);
      take(inputs.value, values);
    } else {
      take(inputs.value, values);
      take(inputs.key, keys);
      take(inputs.query, keys);
    }
  }
}

/// `stages` has `conv_token`, `scan_head` and `norm_token`, which fill in their part of a result.
template <class Real, class Stages>
Outcome<Real> run_stages(const Layer& layer, const Row& row, Stages& stages,
                         const ForEach& for_each) {
  const auto copy = [](const std::vector<float>& values) {
    return std::vector<Real>(values.begin(), values.end());
  };
  Outcome<Real> outcome = {copy(row.x)};
  ScanInputs<Real> inputs = {copy(row.query), copy(row.key), copy(row.value), {},
                             copy(row.a),     copy(row.b)};
  if (layer.width > 0) {
    for_each(row.tokens, [&](size_t token) { stages.conv_token(token, outcome.out); });
    for (const size_t cut : row.cuts) outcome.windows.push_back(window_after(layer, row, cut));
  }
  if (layer.rule != Rule::kNone) {
    if (layer.width > 0) split_channels(layer, outcome.out, inputs);
    if (layer.norm_size == 0) inputs.z = copy(row.z);
    outcome.out.resize(inputs.value.size());
    outcome.states.assign(row.cuts.size(),
                          std::vector<Real>(layer.heads * layer.value_dim * layer.key_dim));
    for_each(layer.heads, [&](size_t head) { stages.scan_head(head, inputs, outcome); });
  }
  if (layer.norm_size > 0) {
    for_each(row.tokens, [&](size_t token) { stages.norm_token(token, outcome.out); });
  }
  return outcome;
}

template <class Real>
std::vector<Real> initial_state(const Layer& layer, const Row& row, size_t head) {
  const auto size = static_cast<ptrdiff_t>(layer.value_dim * layer.key_dim);
  if (row.state.empty()) return std::vector<Real>(size);
  const auto first = row.state.begin() + static_cast<ptrdiff_t>(head) * size;
  return std::vector<Real>(first, first + size);
}

/// Whether the running state is rounded to the pool's type once it has seen `tokens` tokens.
inline bool rounds_after(const Row& row, size_t tokens) {
  return !row.is_prefill || tokens % 64 == 0;
}

}  // namespace samebits::oracle

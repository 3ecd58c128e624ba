// What the two exact orders of operations have in common.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "numerics/formats.h"
#include "numerics/functions.h"
#include "oracles/layer.h"

namespace samebits::oracle {

using Floats = std::vector<float>;

inline float rounded(float value, DType dtype) {
  if (dtype == DType::kBF16) return numerics::BF16::widen(numerics::BF16::narrow(value));
  if (dtype == DType::kF16) return numerics::F16::widen(numerics::F16::narrow(value));
  return value;
}

inline float or_zero(const Floats& values, size_t index) {
  return values.empty() ? 0 : values[index];
}

inline float query_scale(const Layer& layer) {
  return layer.scale != 0 ? layer.scale : 1 / std::sqrt(static_cast<float>(layer.key_dim));
}

struct Gates {
  float decay;
  float gain;  ///< GDN's beta, or Mamba2's step.
};

inline Gates gates_of(const Layer& layer, const Row& row, size_t token, size_t head) {
  const float a = row.a[token * layer.heads + head];
  const float biased = a + or_zero(layer.dt_bias, head);
  if (layer.rule == Rule::kMamba2) {
    const float raw = layer.softplus ? numerics::softplus(biased) : biased;
    const float step = numerics::at_most(numerics::at_least(raw, layer.dt_min), layer.dt_max);
    return {numerics::exp(step * layer.rate[head]), step};
  }
  const float b = row.b[token * layer.heads + head];
  const float most = layer.double_beta ? 2 : 1;
  if (layer.rate.empty()) return {numerics::exp(a), most * b};
  return {numerics::exp(-numerics::exp(layer.rate[head]) * numerics::softplus(biased)),
          most * numerics::sigmoid(b)};
}

/// One head of a prefill row, in `chunked` numerics.
void scan_chunks(const Layer& layer, const Row& row, size_t head, const ScanInputs<float>& inputs,
                 Outcome<float>& outcome);

}  // namespace samebits::oracle

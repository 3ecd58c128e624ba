// What is particular to Mamba2 in either scan.
#pragma once

#include <cmath>

#include "kernels/recurrent/probes.h"
#include "kernels/recurrent/scan_tile.h"
#include "numerics/functions.h"

namespace samebits::recurrent::mamba2 {

struct Rule : Mamba2Rule {
  static constexpr bool kPredicts = false;
  static constexpr bool kTakesZ = true;

  static constexpr size_t kHeadScalars = 3;
  static constexpr size_t kTokenScalars = 1;
  using HeadBits = std::array<uint32_t, kHeadScalars>;
  using TokenBits = std::array<uint32_t, kTokenScalars>;

  [[nodiscard]] SB_DEVICE std::array<Element, kHeadScalars> of_head(int head) const {
    return {element_of(a, head), element_of(dt_bias, head), element_of(d, head)};
  }
  [[nodiscard]] SB_DEVICE std::array<Element, kTokenScalars> of_token(int token, int head) const {
    return {element_of(dt, token, head)};
  }

  [[nodiscard]] SB_DEVICE Gates gates(const HeadBits& head, const TokenBits& token) const {
    const auto [a_bits, bias_bits, d_bits] = head;
    float step = widen(token[0], dt.dtype) + widen(bias_bits, dt_bias.dtype);
    if (softplus) {
      SB_PROBE("mamba2.step.softplus");
      step = numerics::softplus(step);
    }
    step = numerics::at_most(numerics::at_least(step, dt_min), dt_max);
    return {numerics::exp(step * widen(a_bits, a.dtype)), step};
  }

  template <class Shape>
  static SB_DEVICE void prepare(typename Shape::Columns& /*columns*/, int /*vector*/,
                                int /*key_dim*/) {}

  [[nodiscard]] SB_DEVICE float output(const HeadBits& head, float product, float value) const {
    return d.data != nullptr ? fmaf(skip(head), value, product) : product;
  }

  static SB_DEVICE bool normalises() { return false; }
  static SB_DEVICE float query_scale() { return 1; }
  [[nodiscard]] SB_DEVICE float skip(const HeadBits& head) const {
    const auto [a_bits, bias_bits, d_bits] = head;
    return widen(d_bits, d.dtype);
  }
};

inline Rule rule_for(const Mamba2Rule& given, const ScanTensors& /*tensors*/) { return {given}; }

}  // namespace samebits::recurrent::mamba2

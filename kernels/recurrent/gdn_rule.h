// What is particular to Gated DeltaNet in either scan.
#pragma once

#include <cmath>

#include "kernels/recurrent/probes.h"
#include "kernels/recurrent/scan_tile.h"
#include "numerics/functions.h"

namespace samebits::recurrent::gdn {

struct Rule : GdnRule {
  static constexpr bool kPredicts = true;
  static constexpr bool kTakesZ = false;

  static constexpr size_t kHeadScalars = 2;
  static constexpr size_t kTokenScalars = 2;
  using HeadBits = std::array<uint32_t, kHeadScalars>;
  using TokenBits = std::array<uint32_t, kTokenScalars>;

  [[nodiscard]] SB_DEVICE std::array<Element, kHeadScalars> of_head(int head) const {
    return {element_of(a_log, head), element_of(dt_bias, head)};
  }
  [[nodiscard]] SB_DEVICE std::array<Element, kTokenScalars> of_token(int token, int head) const {
    return {element_of(a, token, head), element_of(b, token, head)};
  }

  [[nodiscard]] SB_DEVICE Gates gates(const HeadBits& head, const TokenBits& token) const {
    const auto [a_log_bits, bias_bits] = head;
    const auto [a_bits, b_bits] = token;
    const float given_a = widen(a_bits, a.dtype);
    const float given_b = widen(b_bits, b.dtype);
    // Computed even if unused, so that no branch keeps these chains from overlapping the norms.
    const float step = numerics::softplus(given_a + widen(bias_bits, dt_bias.dtype));
    const float fused_a = -numerics::exp(widen(a_log_bits, a_log.dtype)) * step;
    const float fused_b = numerics::sigmoid(given_b);
    const bool is_fused = a_log.data != nullptr;
    const float beta = simt::select(is_fused, fused_b, given_b);
    return {numerics::exp(simt::select(is_fused, fused_a, given_a)), double_beta ? 2 * beta : beta};
  }

  template <class Shape>
  SB_DEVICE void prepare(typename Shape::Columns& columns, int vector, int key_dim) const {
    const float share = share_of_dot<Shape>(columns, columns, key_dim);
    const float inverse =
        numerics::reciprocal_sqrt(sum_over_lanes<1>({share}, kRowLanes)[0] + 1e-6F);
    const float factor = (vector == kQuery ? scale : 1.0F) * simt::select(l2_norm, inverse, 1.0F);
    SB_UNROLL
    for (int column = 0; column < 4 * Shape::kChunks; ++column)
      columns[column / 4][column % 4] *= factor;
  }

  static SB_DEVICE float output(const HeadBits& /*head*/, float product, float /*value*/) {
    return product;
  }

  [[nodiscard]] SB_DEVICE bool normalises() const { return l2_norm; }
  [[nodiscard]] SB_DEVICE float query_scale() const { return scale; }
  static SB_DEVICE float skip(const HeadBits& /*head*/) { return 0; }
};

inline Rule rule_for(const GdnRule& given, const ScanTensors& tensors) {
  Rule rule = {given};
  if (rule.scale == 0) rule.scale = 1.0F / std::sqrt(static_cast<float>(tensors.key.shape[2]));
  return rule;
}

}  // namespace samebits::recurrent::gdn

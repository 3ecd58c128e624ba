// The scan's rule for Gated DeltaNet.
#include <cmath>

#include "kernels/recurrent/scan.h"
#include "numerics/functions.h"

namespace samebits::recurrent::gdn {

SB_DEFINE_PROBES

namespace {

struct Rule : GdnRule {
  static constexpr bool kPredicts = true;
  static constexpr bool kTakesZ = false;

  struct HeadBits {
    uint32_t a_log;
    uint32_t dt_bias;
  };
  struct TokenBits {
    uint32_t a;
    uint32_t b;
  };

  [[nodiscard]] SB_DEVICE HeadBits fetch_head(int head) const {
    return {fetch(a_log, head), fetch(dt_bias, head)};
  }
  [[nodiscard]] SB_DEVICE TokenBits fetch_token(int token, int head) const {
    return {fetch(a, token, head), fetch(b, token, head)};
  }

  [[nodiscard]] SB_DEVICE Gates gates(const HeadBits& head, const TokenBits& token) const {
    float log_decay = widen(token.a, a.dtype);
    float beta = widen(token.b, b.dtype);
    if (a_log.data != nullptr) {
      SB_PROBE("gdn.gates.fused");
      const float step = numerics::softplus(log_decay + widen(head.dt_bias, dt_bias.dtype));
      log_decay = -numerics::exp(widen(head.a_log, a_log.dtype)) * step;
      beta = numerics::sigmoid(beta);
    } else {
      SB_PROBE("gdn.gates.prepared");
    }
    return {numerics::exp(log_decay), double_beta ? 2 * beta : beta};
  }

  template <class Shape>
  SB_DEVICE void prepare(typename Shape::Columns& columns, int vector, int key_dim) const {
    float factor = vector == kQuery ? scale : 1.0F;
    if (l2_norm) {
      SB_PROBE("gdn.keys.normed");
      const float share = share_of_dot<Shape>(columns, columns, key_dim);
      factor /= sqrtf(sum_over_lanes<1>({share}, kRowLanes)[0] + 1e-6F);
    } else {
      SB_PROBE("gdn.keys.prepared");
    }
    SB_UNROLL
    for (int column = 0; column < 4 * Shape::kChunks; ++column)
      columns[column / 4][column % 4] *= factor;
  }

  static SB_DEVICE float output(const HeadBits& /*head*/, float product, float /*value*/) {
    return product;
  }
};

}  // namespace
}  // namespace samebits::recurrent::gdn

namespace samebits::recurrent {

Status launch_scan(const Device& device, const ScanPlan& plan, const BatchArgs& batch,
                   const ScanTensors& tensors, const GdnRule& rule, Stream stream) {
  gdn::Rule scaled = {rule};
  if (rule.scale == 0) scaled.scale = 1.0F / std::sqrt(static_cast<float>(tensors.key.shape[2]));
  return launch_rule(device, plan, batch, tensors, scaled, stream);
}

}  // namespace samebits::recurrent

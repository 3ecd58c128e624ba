// The scan's rule for Mamba2.
#include "kernels/recurrent/scan.h"
#include "numerics/functions.h"

namespace samebits::recurrent::mamba2 {

SB_DEFINE_PROBES

namespace {

struct Rule : Mamba2Rule {
  static constexpr bool kPredicts = false;
  static constexpr bool kTakesZ = true;

  struct HeadBits {
    uint32_t a;
    uint32_t d;
    uint32_t dt_bias;
  };
  using TokenBits = uint32_t;

  [[nodiscard]] SB_DEVICE HeadBits fetch_head(int head) const {
    return {fetch(a, head), fetch(d, head), fetch(dt_bias, head)};
  }
  [[nodiscard]] SB_DEVICE TokenBits fetch_token(int token, int head) const {
    return fetch(dt, token, head);
  }

  [[nodiscard]] SB_DEVICE Gates gates(const HeadBits& head, TokenBits token) const {
    float step = widen(token, dt.dtype) + widen(head.dt_bias, dt_bias.dtype);
    if (softplus) {
      SB_PROBE("mamba2.step.softplus");
      step = numerics::softplus(step);
    }
    step = numerics::at_most(numerics::at_least(step, dt_min), dt_max);
    return {numerics::exp(step * widen(head.a, a.dtype)), step};
  }

  template <class Shape>
  static SB_DEVICE void prepare(typename Shape::Columns& /*columns*/, int /*vector*/,
                                int /*key_dim*/) {}

  [[nodiscard]] SB_DEVICE float output(const HeadBits& head, float product, float value) const {
    return d.data != nullptr ? fmaf(widen(head.d, d.dtype), value, product) : product;
  }
};

}  // namespace
}  // namespace samebits::recurrent::mamba2

namespace samebits::recurrent {

Status launch_scan(const Device& device, const ScanPlan& plan, const BatchArgs& batch,
                   const ScanTensors& tensors, const Mamba2Rule& rule, Stream stream) {
  return launch_rule(device, plan, batch, tensors, mamba2::Rule{rule}, stream);
}

}  // namespace samebits::recurrent

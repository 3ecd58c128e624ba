// The scan's rule for Mamba2.
#include "kernels/recurrent/scan.h"
#include "numerics/functions.h"

namespace samebits::recurrent::mamba2 {

SB_DEFINE_PROBES

namespace {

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
    const auto [a_bits, bias_bits, d_bits] = head;
    return d.data != nullptr ? fmaf(widen(d_bits, d.dtype), value, product) : product;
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

// A thread's share of a gated norm: a few channels of one group.
#pragma once

#include "kernels/recurrent/elements.h"
#include "kernels/recurrent/kernels.h"
#include "kernels/recurrent/probes.h"
#include "numerics/functions.h"

namespace samebits::recurrent::norm {

inline constexpr int kChannels = kNormThreadChannels;
using Values = Floats<kChannels>;

struct Tensors : GatedNormParams {
  int64_t weight_group_stride;
  float inverse_size;
  int team;
};

inline Tensors tensors_of(const GatedNormParams& params) {
  const Input<1>& weight = params.norm.weight;
  const int64_t size = params.x.shape[2];
  return {params, weight.shape[0] == size ? 0 : size * weight.strides[0],
          1.0F / static_cast<float>(size), norm_team(size)};
}

/// A team of several warps has `sums` to itself, and meets at `sync`. `warp` counts within it.
template <class Sync>
SB_DEVICE float sum_over_team(float own, int team, float* sums, int warp, Sync sync) {
  const float of_warp = sum_over_lanes<1>({own}, team)[0];
  if (team <= simt::kWarpSize) {
    SB_PROBE("gated_norm.sum.within_warp");
    return of_warp;
  }
  SB_PROBE("gated_norm.sum.across_warps");
  if (simt::lane() == 0) sums[warp] = of_warp;
  sync();
  const int warps = team / simt::kWarpSize;
  const int other = simt::lane() & ((1 << simt::bit_width(warps - 1)) - 1);
  return sum_over_lanes<1>({other < warps ? sums[other] : 0.0F}, warps)[0];
}

SB_DEVICE Values gates_of(Values z) {
  SB_UNROLL
  for (float& value : z) value = numerics::silu(value);
  return z;
}

SB_DEVICE Values times(Values values, const Values& factors) {
  SB_UNROLL
  for (int channel = 0; channel < kChannels; ++channel) values[channel] *= factors[channel];
  return values;
}

/// `sum` adds a number up over the team.
template <class Sum>
SB_DEVICE Values normed(const Tensors& tensors, Values values, const Values& weights, Sum sum) {
  float squares = 0;
  SB_UNROLL
  for (const float value : values) squares = fmaf(value, value, squares);
  const float factor = 1.0F / sqrtf(fmaf(sum(squares), tensors.inverse_size, tensors.norm.epsilon));
  SB_UNROLL
  for (float& value : values) value *= factor;
  return times(values, weights);
}

/// A thread past the end of its group has none, and adds zeros to the sum.
template <bool kPacked>
struct Channels {
  int group;
  int first;
  int count;

  [[nodiscard]] SB_DEVICE Pack<kChannels> load(const Input<3>& array, int token) const {
    if (count <= 0) return {};
    return Pack<kChannels>::load<kPacked>(halves_at(array, token, group, first), array.strides[2],
                                          count);
  }

  SB_DEVICE void store(const Output<3>& out, int token, const Pack<kChannels>& pack) const {
    if (count > 0) pack.store<kPacked>(halves_at(out, token, group, first), out.strides[2], count);
  }

  /// For one of the threads that share the groups from `first_group` to `end_group`.
  static SB_DEVICE Channels of(const Tensors& tensors, int thread, int first_group, int end_group) {
    const int group = first_group + thread / tensors.team;
    const int first = thread % tensors.team * kChannels;
    return {group, first, group < end_group ? static_cast<int>(tensors.x.shape[2]) - first : 0};
  }

  [[nodiscard]] SB_DEVICE int64_t first_weight(const Tensors& tensors) const {
    if (count <= 0) return 0;
    return group * tensors.weight_group_stride + offset_of(tensors.norm.weight, first);
  }

  [[nodiscard]] SB_DEVICE Values weights(const Tensors& tensors) const {
    const Input<1>& weight = tensors.norm.weight;
    const int64_t offset = first_weight(tensors);
    Values values;
    with_format(weight.dtype, [&](auto format) {
      values = gather<decltype(format), kChannels>(weight.data, offset, weight.strides[0], count);
    });
    return values;
  }
};

}  // namespace samebits::recurrent::norm

// The gated RMS norm behind GDN and Mamba2. Each token's result depends on that token alone.
#pragma once

#include "samebits/recurrent.h"

namespace samebits {

inline constexpr int kNormMaxGroupSize = 8192;

/// With rms(x) = x / sqrt(mean(x^2) + epsilon) over each group,
///   out = rms(x) * weight * silu(z), or with `gate_first`, out = rms(x * silu(z)) * weight.
struct Norm {
  Input<1> weight;  ///< [size], for every group, or [groups * size].
  float epsilon = 1e-6F;
  bool gate_first = false;
};

struct GatedNormParams {
  Input<3> x;     ///< [tokens, groups, size], bf16 or fp16.
  Input<3> z;     ///< Like `x`.
  Output<3> out;  ///< Like `x`. It may be `x` itself.
  Norm norm;
};

RecurrentPlan plan(const Device& device, const GatedNormParams& params);

Status gated_norm(const GatedNormParams& params, Stream stream, Workspace workspace = {},
                  RecurrentPlan* launched = nullptr);

}  // namespace samebits

// Mamba2's selective state update. `recurrent.h` has the batch's rules.
//
// For each token and head, with S of shape [V, K] (head_dim by d_state):
//   S = exp(step * a) * S + (step * x) b^T;  out = (S c + d * x) * silu(z).
// Head h takes b and c from group h / (heads / groups).
#pragma once

#include <limits>

#include "samebits/conv1d.h"
#include "samebits/gated_norm.h"
#include "samebits/recurrent.h"

namespace samebits {

/// step = clamp(softplus(dt + dt_bias), dt_min, dt_max), in decode as in prefill. Any types will
/// do.
struct Mamba2Rule {
  Input<2> dt;            ///< [tokens, heads]
  Input<1> a;             ///< [heads], already negative: -exp(A_log).
  Input<1> d = {};        ///< Optional, [heads].
  Input<1> dt_bias = {};  ///< Optional, [heads].
  bool softplus = true;
  float dt_min = -std::numeric_limits<float>::infinity();
  float dt_max = std::numeric_limits<float>::infinity();
};

struct Mamba2Params {
  RecurrentBatch batch;
  Input<3> x;       ///< [tokens, heads, V], bf16 or fp16.
  Input<3> b;       ///< [tokens, groups, K], in the type of `x`.
  Input<3> c;       ///< Like `b`.
  Input<3> z = {};  ///< Optional, like `x`.
  Output<3> out;    ///< Like `x`.
  StatePools pools;
  Mamba2Rule rule;
  Numerics numerics = Numerics::kChunked;
};

/// `Norm` with the defaults of Mamba2 models, which are not those of GDN's.
struct Mamba2Norm {
  Input<1> weight;
  float epsilon = 1e-5F;
  bool gate_first = true;
};

/// `conv1d`, `mamba2` without z, and `gated_norm` over each group's heads, with the bits of the
/// three in sequence. It needs the plan's workspace.
struct Mamba2LayerParams {
  RecurrentBatch batch;
  Input<2> x;     ///< [tokens, heads * V + 2 * groups * K]: x, b and c.
  Input<2> z;     ///< [tokens, heads * V]
  Output<2> out;  ///< Like `z`.
  Conv conv;
  StatePools pools;
  Mamba2Rule rule;
  Mamba2Norm norm;
  Numerics numerics = Numerics::kChunked;
};

RecurrentPlan plan(const Device& device, const Mamba2Params& params);
RecurrentPlan plan(const Device& device, const Mamba2LayerParams& params);

Status mamba2(const Mamba2Params& params, Stream stream, Workspace workspace = {},
              RecurrentPlan* launched = nullptr);
Status mamba2_layer(const Mamba2LayerParams& params, Stream stream, Workspace workspace,
                    RecurrentPlan* launched = nullptr);

}  // namespace samebits

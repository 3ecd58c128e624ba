// Gated DeltaNet. `recurrent.h` has the batch's rules.
//
// For each token and value head, with S of shape [V, K]:
//   u = beta * (v - alpha * S k);  S = alpha * S + u k^T;  out = S q.
// Value head h takes q and k from key head h / (heads / key heads).
#pragma once

#include "samebits/conv1d.h"
#include "samebits/gated_norm.h"
#include "samebits/recurrent.h"

namespace samebits {

/// With `a_log`, alpha = exp(-exp(a_log) * softplus(a + dt_bias)) and beta = sigmoid(b).
/// Without it the gates come prepared: alpha = exp(a) and beta = b. Any types will do.
struct GdnRule {
  Input<2> a;             ///< [tokens, heads]
  Input<2> b;             ///< [tokens, heads]
  Input<1> a_log = {};    ///< [heads]
  Input<1> dt_bias = {};  ///< [heads]. Optional, and only with `a_log`.
  bool l2_norm = true;    ///< Divides q and k by sqrt(sum of squares + 1e-6).
  bool double_beta = false;
  float scale = 0;  ///< For q. 0 stands for 1 / sqrt(K).
};

struct GdnParams {
  RecurrentBatch batch;
  Input<3> q;     ///< [tokens, key heads, K], bf16 or fp16.
  Input<3> k;     ///< Like `q`.
  Input<3> v;     ///< [tokens, heads, V], in the type of `q`.
  Output<3> out;  ///< Like `v`.
  StatePools pools;
  GdnRule rule;
  Numerics numerics = Numerics::kChunked;
};

/// `conv1d`, `gdn` and `gated_norm` over each head, with the bits of the three in sequence. It
/// needs the plan's workspace.
struct GdnLayerParams {
  RecurrentBatch batch;
  Input<2> x;     ///< [tokens, 2 * key heads * K + heads * V]: q, k and v.
  Input<2> z;     ///< [tokens, heads * V]
  Output<2> out;  ///< Like `z`.
  Conv conv;
  StatePools pools;
  GdnRule rule;
  Norm norm;
  Numerics numerics = Numerics::kChunked;
};

RecurrentPlan plan(const Device& device, const GdnParams& params);
RecurrentPlan plan(const Device& device, const GdnLayerParams& params);

Status gdn(const GdnParams& params, Stream stream, Workspace workspace = {},
           RecurrentPlan* launched = nullptr);
Status gdn_layer(const GdnLayerParams& params, Stream stream, Workspace workspace,
                 RecurrentPlan* launched = nullptr);

}  // namespace samebits

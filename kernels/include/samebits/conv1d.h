// The causal depthwise convolution in front of GDN and Mamba2. `recurrent.h` has the batch's rules.
#pragma once

#include "samebits/recurrent.h"

namespace samebits {

inline constexpr int kConvMinWidth = 2;
inline constexpr int kConvMaxWidth = 4;

/// out[t] = silu(bias + weight[0] * x[t - W + 1] + ... + weight[W - 1] * x[t]), for each channel.
struct Conv {
  Input<2> weight;     ///< [channels, W]
  Input<1> bias = {};  ///< Optional, [channels].
  /// [slots, channels, L], with any strides, in fp32 or the type of `x`. Its first W - 1 columns
  /// hold the last inputs, oldest first.
  Output<3> state;
  Output<3> snapshots = {};  ///< Optional, [snapshot slots, channels, W - 1 or more].
  bool silu = true;
  /// Optional, [rows], for engines that keep drafts in the window. A row reads its W - 1 columns
  /// from this offset. Unless it is a prefill, it then writes the last W - 2 of them and all of its
  /// tokens, so that accepting n means an offset of n - 1 next time. A row for which either does
  /// not fit in L columns counts as one with a bad slot.
  Vector<const int32_t> offsets = {};
  /// Optional, [rows]. The conv then reads and writes these slots instead of the batch's, and takes
  /// no snapshots.
  Vector<const int32_t> slots = {};
};

struct Conv1dParams {
  RecurrentBatch batch;
  Input<2> x;     ///< [tokens, channels], bf16 or fp16.
  Output<2> out;  ///< Like `x`.
  Conv conv;
};

/// A pure function of shapes, strides and alignment, which the launcher calls each time.
RecurrentPlan plan(const Device& device, const Conv1dParams& params);

/// `launched`, if given, receives the plan that ran.
Status conv1d(const Conv1dParams& params, Stream stream, Workspace workspace = {},
              RecurrentPlan* launched = nullptr);

}  // namespace samebits

// Finds out whether a machine's tensor cores add as Hopper's do.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "numerics/tensor_core.h"

namespace samebits::numerics {

/// Square matrices of `kStepDepth` rows, one after another. Each c is to become c + a b^T.
struct ProbeBlocks {
  bool is_bf16;  ///< Otherwise a and b hold fp16 values.
  std::vector<float> a = {};
  std::vector<float> b = {};
  std::vector<float> c = {};
};

/// `multiply` takes one step on each block. The values are such that any other width, order or
/// rounding of the sum shows.
bool adds_as_hopper(const std::function<void(ProbeBlocks&)>& multiply);

}  // namespace samebits::numerics

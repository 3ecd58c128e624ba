// The numbers in a case's tensors. They come from integer and IEEE operations only, so a request
// has the same data in any batch, on the host and on a GPU.
#pragma once

#include <cstdint>
#include <span>

#include "properties/memory/space.h"
#include "properties/recurrent/operands.h"
#include "properties/target/arguments.h"

namespace samebits::harness::recurrent {

/// What one line of a tensor is made from: a token, a slot, or a whole parameter.
struct Source {
  int line = 0;
  uint32_t seed = 0;
  int position = 0;
  int salt = 0;
  Values values = {};
};

void fill(Space& space, const Spec& spec, Role role, DType dtype, const Tensor& tensor,
          std::span<const Source> sources);

}  // namespace samebits::harness::recurrent

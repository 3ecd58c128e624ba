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
  int recorded = -1;  ///< The line of the case's own tensors to take instead.
};

/// With `gives_decays`, GDN's prepared gate is the decay and not its log.
void generate(Space& space, const Spec& spec, Role role, DType dtype, const Tensor& tensor,
              std::span<const Source> sources, bool gives_decays);

}  // namespace samebits::harness::recurrent

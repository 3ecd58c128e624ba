#pragma once

#include <vector>

#include "properties/memory/space.h"
#include "properties/target/arguments.h"
#include "properties/topk/batch.h"

namespace samebits::harness::topk {

/// Writes each row's window of `logits`, and nothing else.
void fill_scores(Space& space, const Spec& spec, const Batch& batch, const Tensor& logits);

/// The scores that compete in a row, widened.
std::vector<float> scores_of(const Spec& spec, const Row& row);

}  // namespace samebits::harness::topk

#pragma once

#include <optional>
#include <vector>

#include "properties/topk/spec.h"

namespace samebits::harness::topk {

/// Valid specs that are each simpler in one way, the boldest first. No chain of them is endless.
std::vector<Spec> simpler_specs(const Spec& spec);

/// `spec` with fewer copies, tokens and launches, if it is over the budget and has any to spare.
std::optional<Spec> scale_down(const Spec& spec, const Contract& contract);

}  // namespace samebits::harness::topk

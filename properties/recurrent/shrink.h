#pragma once

#include <optional>
#include <vector>

#include "properties/recurrent/spec.h"

namespace samebits::harness::recurrent {

/// Valid specs that are each simpler in one way, the boldest first.
std::vector<Spec> simpler_specs(const Spec& spec);

/// The same history with fewer heads, shorter values and fewer copies, or nothing if it fits as it
/// is.
std::optional<Spec> scale_down(const Spec& spec, const Contract& contract);

}  // namespace samebits::harness::recurrent

#pragma once

#include "properties/builtin/builtin.h"
#include "properties/topk/takes.h"

namespace samebits::harness::builtin {

/// Searches the plan for the sizes at which it changes on each device, and adds the shapes on both
/// sides of each, and the capacities that it uses.
void add_topk_edges(std::span<const NamedDevice> devices, topk::Takes& takes);

}  // namespace samebits::harness::builtin

// The part of `frame` that is the same for every operator.
#pragma once

#include <map>
#include <string>

#include "properties/case/trial.h"
#include "properties/memory/buffer.h"

namespace samebits::harness {

using Snapshots = std::map<const Buffer*, Allocation>;

Snapshots snapshots_of(Space& space, const std::map<std::string, Buffer>& buffers);
/// The caller has put back the elements that the call owns.
void expect_unchanged(const Trial& trial, const std::map<std::string, Buffer>& buffers,
                      const Snapshots& before);

}  // namespace samebits::harness

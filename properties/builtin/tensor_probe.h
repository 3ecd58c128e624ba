#pragma once

#include "numerics/tensor_probe.h"
#include "samebits/types.h"

namespace samebits::harness::builtin {

/// `device` must be the current one. If the launch fails, the sums stay as they were.
void multiply_on(const Device& device, numerics::ProbeBlocks& blocks);

}  // namespace samebits::harness::builtin

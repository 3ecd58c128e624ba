#pragma once

#include <cstddef>
#include <span>

#include "samebits/status.h"
#include "samebits/types.h"

namespace samebits::bench {

/// Reads `memory` with the whole GPU and does nothing with it: the least that any kernel over the
/// same bytes can take.
Status read_all(const Device& device, std::span<const std::byte> memory, Stream stream);

}  // namespace samebits::bench

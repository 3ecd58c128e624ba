#pragma once

#include <cstddef>

#include "samebits/status.h"
#include "samebits/types.h"

namespace samebits::bench {

/// Reads the first `read` bytes of `memory` and writes the first `written`, with the whole GPU and
/// no other work: about the least that any kernel with that traffic can take.
Status move_bytes(const Device& device, std::byte* memory, size_t read, size_t written,
                  Stream stream);

}  // namespace samebits::bench

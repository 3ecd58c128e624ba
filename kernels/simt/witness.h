#pragma once

namespace samebits::simt {

/// An empty kernel. Its attributes tell which of this build's architectures the driver picks.
const void* architecture_witness();

}  // namespace samebits::simt

// Bulk copies, and the signals that order them. `cuda_bulk.h` documents each primitive.
#pragma once

#include "kernels/simt/device.h"
#include "kernels/simt/tile.h"

namespace samebits::simt {

/// An mbarrier, in shared memory. A round ends once its arrivals and its expected bytes have come.
struct Signal {
  uint64_t state;
};

}  // namespace samebits::simt

#ifdef __CUDACC__
#include "kernels/simt/cuda_bulk.h"
#else
#include "emulator/bulk.h"
#endif

// The tensor cores. `cuda_matrix.h` documents each primitive.
#pragma once

#include "kernels/simt/device.h"
#include "kernels/simt/tile.h"

#ifdef __CUDACC__
#include "kernels/simt/cuda_matrix.h"
#else
#include "emulator/matrix.h"
#endif

#pragma once

#include <cuda_runtime_api.h>

#include "properties/errors.h"

namespace samebits::harness {

inline void cuda_check(cudaError_t error) {
  if (error == cudaSuccess) return;
  throw DeviceFault("{}: {}", cudaGetErrorName(error), cudaGetErrorString(error));
}

}  // namespace samebits::harness

#pragma once

#include <cuda_runtime_api.h>

#include "properties/errors.h"

namespace samebits::harness {

inline void cuda_check(cudaError_t error) {
  if (error == cudaSuccess) return;
  if (error == cudaErrorECCUncorrectable || error == cudaErrorNvlinkUncorrectable ||
      error == cudaErrorDevicesUnavailable) {
    throw EnvironmentError("the GPU is at fault: {}", cudaGetErrorString(error));
  }
  throw DeviceFault("{}: {}", cudaGetErrorName(error), cudaGetErrorString(error));
}

}  // namespace samebits::harness

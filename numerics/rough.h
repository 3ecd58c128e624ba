// Quick arithmetic that is a few units off in the last place, and not the same on every machine.
// It may steer a guess, and must never reach a result.
#pragma once

#include <cmath>

#include "numerics/portable.h"

namespace samebits::numerics {

/// Of a normal number whose reciprocal is one too.
SB_PORTABLE float rough_reciprocal(float value) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return 1 / value;
#endif
}

SB_PORTABLE float rough_sqrt(float value) {
#ifdef __CUDA_ARCH__
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return std::sqrt(value);
#endif
}

}  // namespace samebits::numerics

// Block maxima for top-K, for the epilogue of a scoring kernel. It needs nothing else of samebits.
#pragma once

#include <cmath>

#ifdef __CUDACC__
#define SAMEBITS_PORTABLE __host__ __device__ inline
#else
#define SAMEBITS_PORTABLE inline
#endif

namespace samebits {

/// Maximum m of a row covers its columns from 32 * m up to 32 * m + 32.
inline constexpr int kTopkBlock = 32;

/// The higher in top-K's order. `fmaxf` will not do, since it drops a NaN.
SAMEBITS_PORTABLE float higher_score(float a, float b) {
#ifdef __CUDA_ARCH__
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return std::isnan(a) || a > b ? a : b;
#endif
}

#ifdef __CUDACC__
/// The maximum of a block that `kLanes` neighbouring lanes hold between them, in each of them.
/// All 32 lanes call it, each with the highest of its own scores as they are stored, so after any
/// rounding to 16 bits. A lane with none passes -infinity.
template <int kLanes = kTopkBlock>
__device__ inline float block_maximum(float highest) {
  static_assert(kLanes >= 1 && kLanes <= 32 && (kLanes & (kLanes - 1)) == 0);
#pragma unroll
  for (int distance = 1; distance < kLanes; distance *= 2)
    highest = higher_score(highest, __shfl_xor_sync(0xFFFFFFFF, highest, distance));
  return highest;
}
#endif

}  // namespace samebits

// Lets one function body serve the host compiler and nvcc.
#pragma once

#include <bit>
#include <cstdint>

#ifdef __CUDACC__
#define SB_PORTABLE __host__ __device__ inline
#else
#define SB_PORTABLE inline
#endif

namespace samebits::numerics {

SB_PORTABLE uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }
SB_PORTABLE float float_of(uint32_t bits) { return std::bit_cast<float>(bits); }

}  // namespace samebits::numerics

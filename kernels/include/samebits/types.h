// What the contracts of all operators are written in.
#pragma once

#include <cstddef>
#include <cstdint>

#include "samebits/status.h"

struct CUstream_st;

namespace samebits {

/// Changes whenever any result bit of any operator does.
inline constexpr int kNumericsVersion = 1;

/// The same type as `cudaStream_t`.
using Stream = CUstream_st*;

enum class DType : uint8_t { kF32, kBF16, kF16 };

/// Views of device memory. Strides count elements and may be zero or negative on inputs.
/// `data` points at the first element and needs only the element's own alignment.
template <class T>
struct Vector {
  T* data = nullptr;
  int64_t size = 0;
  int64_t stride = 1;
};

template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = columns;
  int64_t column_stride = 1;
};

/// Scratch memory that the caller owns. Its content does not matter; the plan gives its size.
struct Workspace {
  void* data = nullptr;
  size_t bytes = 0;
};

/// Bits that a kernel ORs into the optional status word. The caller clears the word.
inline constexpr uint32_t kStatusBadWindow = 1;

/// All that dispatch knows about a GPU. Fill one in to see the plan for a GPU you do not have.
struct Device {
  int ordinal = 0;
  int arch = 0;  ///< 90 for sm_90: the newest that both the GPU and this build support.
  int sm_count = 0;
  int shared_bytes_per_block = 0;  ///< With the opt-in.
  int shared_bytes_per_sm = 0;
  int max_cluster = 1;  ///< Blocks in a cluster, when each takes a whole SM.
};

/// Describes the GPU that holds `data`.
Status device_of(const void* data, Device& device);

}  // namespace samebits

// What the contracts of all operators are written in.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "samebits/status.h"

struct CUstream_st;

namespace samebits {

/// Changes whenever any result bit of any operator does.
inline constexpr int kNumericsVersion = 2;

/// The same type as `cudaStream_t`.
using Stream = CUstream_st*;

enum class DType : uint8_t { kF32, kBF16, kF16 };

constexpr int size_of(DType dtype) { return dtype == DType::kF32 ? 4 : 2; }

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

template <size_t kAxes>
constexpr std::array<int64_t, kAxes> dense_strides(const std::array<int64_t, kAxes>& shape) {
  std::array<int64_t, kAxes> strides{};
  int64_t stride = 1;
  for (size_t axis = kAxes; axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

/// Floats of any type. An optional array is absent if `data` is null.
template <class Void, size_t kAxes>
struct Array {
  Void* data = nullptr;
  DType dtype = DType::kF32;
  std::array<int64_t, kAxes> shape = {};
  std::array<int64_t, kAxes> strides = dense_strides(shape);

  /// An output can be the next call's input.
  template <std::same_as<const void> ConstVoid>
  operator Array<ConstVoid, kAxes>() const {  // NOLINT(google-explicit-constructor)
    return {data, dtype, shape, strides};
  }
};

template <size_t kAxes>
using Input = Array<const void, kAxes>;
template <size_t kAxes>
using Output = Array<void, kAxes>;

/// Scratch memory that the caller owns. Its content does not matter; the plan gives its size.
struct Workspace {
  void* data = nullptr;
  size_t bytes = 0;
};

/// Bits that a kernel ORs into the optional status word. The caller clears the word.
inline constexpr uint32_t kStatusBadWindow = 1;
inline constexpr uint32_t kStatusBadOffsets = 2;
inline constexpr uint32_t kStatusBadSlot = 4;

/// All that dispatch knows about a GPU. Fill one in to see the plan for a GPU you do not have.
struct Device {
  int ordinal = 0;
  int arch = 0;  ///< 90 for sm_90: the newest that both the GPU and this build support.
  int sm_count = 0;
  int shared_bytes_per_block = 0;  ///< With the opt-in.
  int shared_bytes_per_sm = 0;
  int max_cluster = 1;  ///< Blocks in a cluster, when each takes a whole SM.
  bool is_90a = false;  ///< The build has Hopper's own instructions, which plain sm_90 lacks.
};

/// Describes the GPU that holds `data`.
Status device_of(const void* data, Device& device);

}  // namespace samebits

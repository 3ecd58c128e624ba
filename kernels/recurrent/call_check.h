// Validates the arguments of a recurrent call, and finds its device.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "kernels/argument_check.h"
#include "kernels/recurrent/kernels.h"

namespace samebits::recurrent {

/// The sizes that one axis may have.
struct Extent {
  int64_t low;
  int64_t high;

  // NOLINTNEXTLINE(google-explicit-constructor): most axes must have one size.
  constexpr Extent(int64_t size) : low(size), high(size) {}
  constexpr Extent(int64_t low, int64_t high) : low(low), high(high) {}
};

inline constexpr Extent kAnyTokens = {0, kRecurrentMaxTokens};
inline constexpr Extent kAnySlots = {1, INT32_MAX};

/// Sets of types, with a bit for each.
constexpr unsigned only(DType dtype) { return 1U << (static_cast<unsigned>(dtype) % 8); }
inline constexpr unsigned kHalfTypes = only(DType::kBF16) | only(DType::kF16);
inline constexpr unsigned kAnyType = kHalfTypes | only(DType::kF32);

class CallCheck : public ArgumentCheck {
 public:
  /// The call runs on the device of `anchor`. An empty call runs nowhere, so its pointers are free.
  CallCheck(const char* anchor_name, const void* anchor, bool is_empty);

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] bool is_empty() const { return is_empty_; }

  /// An output's elements must also be distinct.
  template <class Void, size_t kAxes>
  void array(const char* name, const Array<Void, kAxes>& array, unsigned dtypes,
             const std::array<Extent, kAxes>& extents) {
    any_array(name, {array.data, array.dtype, array.shape, array.strides}, dtypes, extents,
              !std::is_const_v<Void>);
  }

  template <class Void, size_t kAxes>
  void optional_array(const char* name, const Array<Void, kAxes>& given, unsigned dtypes,
                      const std::array<Extent, kAxes>& extents) {
    if (given.data != nullptr) array(name, given, dtypes, extents);
  }

  template <class T>
  void vector(const char* name, const Vector<T>& vector, Extent size) {
    table(name, {vector.data, vector.size, 1, vector.stride}, sizeof(T), size, 1);
  }
  template <class T>
  void optional_vector(const char* name, const Vector<T>& given, Extent size) {
    if (given.data != nullptr) vector(name, given, size);
  }
  void matrix(const char* name, const Matrix<const int32_t>& matrix, Extent rows, Extent columns);

  void status_word(const uint32_t* status);
  void real(const char* name, float value, float low, float high);
  /// Catches a call that is meant to work in place.
  void apart(const char* output_name, const void* output, const char* input_name,
             const void* input);

  void batch(const RecurrentBatch& batch);
  void pools(const StatePools& pools);
  /// After `pools`.
  void log_fits(const RecurrentBatch& batch, const StatePools& pools, int64_t groups);
  void conv(const Conv& conv, const Input<2>& x, const RecurrentBatch& batch);
  void norm(const Norm& norm, int64_t groups, int64_t size);
  void rule(const GdnRule& rule, int64_t tokens, int64_t heads);
  void rule(const Mamba2Rule& rule, int64_t tokens, int64_t heads);
  /// `name` has `groups` groups, which `heads` must share evenly.
  void grouping(const char* name, int64_t groups, int64_t heads);

 private:
  struct AnyArray {
    const void* data;
    DType dtype;
    std::span<const int64_t> shape;
    std::span<const int64_t> strides;
  };

  void any_array(const char* name, const AnyArray& array, unsigned dtypes,
                 std::span<const Extent> extents, bool is_output);
  void table(const char* name, const Matrix<const void>& table, size_t alignment, Extent rows,
             Extent columns);
  void log(const StatePools& pools);
  void dense_slots(const char* name, const Output<4>& pool);

  Device device_;
  bool is_empty_;
};

/// Whether the call ends here, because it is refused or empty.
bool has_no_work(const CallCheck& check, RecurrentPlan* launched);

}  // namespace samebits::recurrent

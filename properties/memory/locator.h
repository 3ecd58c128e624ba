// Finds the elements of some lines of a tensor, for Thrust functors.
#pragma once

#include <cstdint>

#include "numerics/portable.h"
#include "properties/target/arguments.h"

namespace samebits::harness {

class Locator {
 public:
  explicit Locator(const Tensor& tensor) : data_(tensor.data), bits_(tensor.dtype.bits) {
    const size_t axes = tensor.shape.size();
    line_stride_ = tensor.strides[0];
    if (axes > 1) {
      inner_ = tensor.shape.back();
      inner_stride_ = tensor.strides.back();
    }
    if (axes > 2) middle_stride_ = tensor.strides[axes - 2];
    plane_ = inner_ * (axes > 2 ? tensor.shape[axes - 2] : 1);
    if (axes > 3) plane_stride_ = tensor.strides[1];
    line_size_ = plane_ * (axes > 3 ? tensor.shape[1] : 1);
  }

  [[nodiscard]] SB_PORTABLE uint32_t line_size() const { return line_size_; }

  [[nodiscard]] SB_PORTABLE uint32_t read(int line, uint32_t within) const {
    const int64_t at = offset(line, within);
    if (bits_ == 8) return static_cast<uint8_t*>(data_)[at];
    if (bits_ == 16) return static_cast<uint16_t*>(data_)[at];
    return bits_ == 32 ? static_cast<uint32_t*>(data_)[at] : static_cast<int64_t*>(data_)[at];
  }

  SB_PORTABLE void write(int line, uint32_t within, uint32_t word) const {
    const int64_t at = offset(line, within);
    if (bits_ == 8) static_cast<uint8_t*>(data_)[at] = word;
    if (bits_ == 16) static_cast<uint16_t*>(data_)[at] = word;
    if (bits_ == 32) static_cast<uint32_t*>(data_)[at] = word;
    if (bits_ == 64) static_cast<int64_t*>(data_)[at] = static_cast<int32_t>(word);
  }

 private:
  [[nodiscard]] SB_PORTABLE int64_t offset(int line, uint32_t within) const {
    int64_t first = line * line_stride_;
    if (within >= plane_) {
      first += within / plane_ * plane_stride_;
      within %= plane_;
    }
    return first + within / inner_ * middle_stride_ + within % inner_ * inner_stride_;
  }

  void* data_;
  int bits_;
  uint32_t inner_ = 1;
  uint32_t plane_ = 1;
  uint32_t line_size_ = 1;
  int64_t line_stride_ = 0;
  int64_t plane_stride_ = 0;
  int64_t middle_stride_ = 0;
  int64_t inner_stride_ = 0;
};

}  // namespace samebits::harness

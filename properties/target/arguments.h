#pragma once

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "samebits/types.h"

namespace samebits::harness {

inline constexpr DLDataType kInt32 = {kDLInt, 32, 1};
inline constexpr DLDataType kInt64 = {kDLInt, 64, 1};
inline constexpr DLDataType kUint8 = {kDLUInt, 8, 1};

constexpr DLDataType dlpack_type(DType dtype) {
  const auto code = static_cast<uint8_t>(dtype == DType::kBF16 ? kDLBfloat : kDLFloat);
  return {code, static_cast<uint8_t>(dtype == DType::kF32 ? 32 : 16), 1};
}

constexpr bool operator==(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

struct Tensor {
  void* data = nullptr;
  DLDataType dtype = kInt32;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;

  void advance(int64_t elements) {
    data = static_cast<std::byte*>(data) + elements * (dtype.bits / 8);
  }
};

/// One call to a target, in a form that properties can change.
struct Arguments {
  std::string op;
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::variant<int64_t, double, std::string>> options;
  Workspace workspace;
};

}  // namespace samebits::harness

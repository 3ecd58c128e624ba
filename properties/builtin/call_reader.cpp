#include "properties/builtin/call_reader.h"

#include <cmath>
#include <span>

namespace samebits::harness::builtin {
namespace {

/// A call asks this a thousand times, and the first letter nearly always settles it.
bool is_named(const char* given, std::string_view name) {
  return given[0] == name[0] && given == name;
}

InputError wrong_type(std::string_view name, DLDataType type, std::string_view allowed) {
  return InputError("{}.dtype is DLPack code {} with {} bits; allowed: {}", name, type.code,
                    type.bits, allowed);
}

}  // namespace

const DLTensor* CallReader::find_tensor(std::string_view name) const {
  for (const SamebitsTensor& given : std::span(call_.tensors, call_.tensor_count)) {
    if (is_named(given.name, name)) return &given.tensor;
  }
  return nullptr;
}

const SamebitsOption* CallReader::find_option(std::string_view name) const {
  for (const SamebitsOption& given : std::span(call_.options, call_.option_count)) {
    if (is_named(given.name, name)) return &given;
  }
  return nullptr;
}

const DLTensor& CallReader::tensor(std::string_view name, int axes, size_t integer_bytes) const {
  const DLTensor* found = find_tensor(name);
  if (found == nullptr) throw InputError("{} is missing", name);
  if (found->ndim != axes) throw InputError("{} has {} axes; allowed: {}", name, found->ndim, axes);
  if (integer_bytes == 4 && found->dtype != kInt32) throw wrong_type(name, found->dtype, "int32");
  if (integer_bytes == 1 && found->dtype != kUint8) throw wrong_type(name, found->dtype, "uint8");
  return *found;
}

DType CallReader::dtype_of(std::string_view name) const {
  const DLTensor* found = find_tensor(name);
  if (found == nullptr) throw InputError("{} is missing", name);
  for (const DType dtype : all_of<DType>()) {
    if (found->dtype == dlpack_type(dtype)) return dtype;
  }
  throw wrong_type(name, found->dtype, "f32, bf16, f16");
}

Vector<const int32_t> CallReader::offsets(std::string_view name) const {
  const DLTensor& found = tensor(name, 1, 0);
  if (found.dtype != kInt64) return vector<const int32_t>(name);
  return {static_cast<const int32_t*>(found.data), found.shape[0], 2 * found.strides[0]};
}

double CallReader::any_number(std::string_view name, double fallback) const {
  const SamebitsOption* option = find_option(name);
  if (option == nullptr) return fallback;
  if (option->text != nullptr) throw InputError("{} is {}; allowed: a number", name, option->text);
  return option->number;
}

int CallReader::number(std::string_view name, int fallback) const {
  const double number = any_number(name, fallback);
  if (number != std::floor(number) || number < INT32_MIN || number > INT32_MAX) {
    throw InputError("{} is {}; allowed: int32", name, number);
  }
  return static_cast<int>(number);
}

float CallReader::real(std::string_view name, float fallback) const {
  return static_cast<float>(any_number(name, fallback));
}

}  // namespace samebits::harness::builtin

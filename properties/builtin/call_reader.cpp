#include "properties/builtin/call_reader.h"

#include <span>
#include <utility>

namespace samebits::harness::builtin {
namespace {

bool operator==(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

InputError wrong_type(std::string_view name, DLDataType type, std::string_view allowed) {
  return InputError("{}.dtype is DLPack code {} with {} bits; allowed: {}", name, type.code,
                    type.bits, allowed);
}

}  // namespace

const DLTensor* CallReader::find_tensor(std::string_view name) const {
  for (const SamebitsTensor& given : std::span(call_.tensors, call_.tensor_count)) {
    if (given.name == name) return &given.tensor;
  }
  return nullptr;
}

const SamebitsOption* CallReader::find_option(std::string_view name) const {
  for (const SamebitsOption& given : std::span(call_.options, call_.option_count)) {
    if (given.name == name) return &given;
  }
  return nullptr;
}

const DLTensor& CallReader::tensor(std::string_view name, int axes, bool is_int32) const {
  const DLTensor* found = find_tensor(name);
  if (found == nullptr) throw InputError("{} is missing", name);
  if (found->ndim != axes) throw InputError("{} has {} axes; allowed: {}", name, found->ndim, axes);
  if (is_int32 && found->dtype != kInt32) throw wrong_type(name, found->dtype, "int32");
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

int CallReader::number(std::string_view name, int fallback) const {
  const SamebitsOption* option = find_option(name);
  if (option == nullptr) return fallback;
  if (option->text != nullptr) throw InputError("{} is {}; allowed: a number", name, option->text);
  if (!std::in_range<int>(option->number))
    throw InputError("{} is {}; allowed: int32", name, option->number);
  return static_cast<int>(option->number);
}

}  // namespace samebits::harness::builtin

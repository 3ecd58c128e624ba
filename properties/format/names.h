// Enums that appear in files and on the command line. Each has a `names_of` overload that lists its
// names in the order of its values.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "samebits/types.h"

namespace samebits {

constexpr auto names_of(DType /*tag*/) {
  return std::to_array<std::string_view>({"f32", "bf16", "f16"});
}

namespace harness {

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<size_t>(value));
}

template <class Enum>
std::vector<Enum> all_of() {
  std::vector<Enum> values;
  for (size_t index = 0; index < names_of(Enum{}).size(); ++index) {
    values.push_back(static_cast<Enum>(index));
  }
  return values;
}

template <class Range, class Value>
bool contains(const Range& values, const Value& value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

}  // namespace harness
}  // namespace samebits

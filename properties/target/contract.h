// What a target declares about itself. docs/targets.md describes each field.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "properties/format/fields.h"
#include "properties/property.h"

namespace samebits::harness {

enum class DeviceKind : uint8_t { kCpu, kCuda };

constexpr auto names_of(DeviceKind /*tag*/) {
  return std::to_array<std::string_view>({"cpu", "cuda"});
}

/// How large generated cases may be. A row counts as its elements plus `row_cost`.
struct Budget {
  int64_t work = 0;
  int64_t row_cost = 0;
};

struct OperatorContract {
  std::string name;
  std::vector<Property> properties = {Property::kLive, Property::kAccuracy, Property::kFrame};
  RawJson takes = {"{}"};  ///< The operator's family reads this.
};

struct Contract {
  std::string unavailable;
  std::string description;
  DeviceKind device = DeviceKind::kCpu;
  Budget budget;
  std::vector<std::string> profiles;
  std::vector<std::string> probes;
  std::vector<OperatorContract> operators;

  /// Null if the target lacks the operator.
  [[nodiscard]] const OperatorContract* find(std::string_view op) const;
};

void describe(Fields& fields, Contract& contract);

}  // namespace samebits::harness

// What a target declares about itself. docs/targets.md describes each field.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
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

  /// What most cases keep to. Beyond it a case's time goes to the oracle, and many small cases find
  /// more than one large one.
  [[nodiscard]] int64_t usual_work() const { return std::min<int64_t>(work, 1 << 22); }
};

std::vector<Property> promisable_properties();

struct OperatorContract {
  std::string name;
  std::vector<Property> properties = {Property::kLive, Property::kAccuracy, Property::kFrame};
  RawJson takes = {"{}"};                ///< The operator's family reads this.
  std::vector<std::string> probes = {};  ///< Those that its calls can hit.
};

struct Contract {
  std::string unavailable;
  std::string invalid;  ///< Why what should have been a target is none.
  std::string description;
  DeviceKind device = DeviceKind::kCpu;
  Budget budget;
  bool shares_process = false;  ///< Copies of the library may run at once, in one process.
  bool compiles = false;        ///< A call with new sizes or options may first compile a kernel.
  bool negative_strides = true;
  std::vector<std::string> profiles;
  std::vector<OperatorContract> operators;

  /// Null if the target lacks the operator.
  [[nodiscard]] const OperatorContract* find(std::string_view op) const;
  /// Of `ops`, or of all operators if it is empty.
  [[nodiscard]] std::set<std::string> probes(const std::vector<std::string>& ops = {}) const;
};

void describe(Fields& fields, Contract& contract);

}  // namespace samebits::harness

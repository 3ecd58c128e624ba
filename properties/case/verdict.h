// What checking one case gives.
#pragma once

#include <string>
#include <vector>

#include "properties/case/evidence.h"
#include "properties/case/picture.h"
#include "properties/property.h"

namespace samebits::harness {

class Fields;

struct Failure {
  Property property = Property::kLive;
  /// A fixed phrase for the way it failed. With the operator and the property, this is the
  /// signature that tells findings apart and that minimising keeps.
  std::string kind = {};
  std::string detail = {};
  int request = -1;  ///< -1 where it does not apply, as is empty text.
  int step = -1;
  std::string element = {};
  std::string expected = {};
  std::string actual = {};
  std::string kernel = {};
  /// The property whose calls were being made. Any of them can run into a `live` or `route`
  /// failure.
  Property met_in = Property::kLive;
  Picture picture = {};
  std::string suspect = {};  ///< A mistake in the adapter that would explain it.
  Evidence evidence = {};    ///< It stays in the worker.
};

// Kinds of failure that need no look at a result.
inline constexpr const char* kRefused = "a call within the contract was refused";
inline constexpr const char* kUncaptured = "the call cannot be captured";

inline constexpr const char* kHarnessOverMemory = "the harness outgrew the memory cap";

struct Verdict {
  std::vector<Failure> failures = {};  ///< At most one.
  std::string skipped = {};            ///< Why the case, or the rest of it, did not run.
  std::vector<Property> checked = {};
  std::vector<std::string> kernels = {};
  std::vector<std::string> probes = {};
  double target_seconds = 0;  ///< For which the target had control.
  double microseconds = 0;    ///< Of one call, and of its floor, if the case was timed.
  double floor_microseconds = 0;

  /// Whether the worker's memory or its CUDA context can no longer be trusted, or it is gone.
  [[nodiscard]] bool spoils_the_process() const {
    return skipped == kHarnessOverMemory ||
           (failure() != nullptr &&
            (failure()->property == Property::kLive || failure()->property == Property::kFrame ||
             failure()->kind == kUncaptured));
  }

  [[nodiscard]] const Failure* failure() const {
    return failures.empty() ? nullptr : failures.data();
  }
};

void describe(Fields& fields, Failure& failure);
void describe(Fields& fields, Verdict& verdict);

}  // namespace samebits::harness

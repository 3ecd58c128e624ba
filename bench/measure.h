#pragma once

#include <string>

#include "properties/case/case.h"
#include "properties/case/verdict.h"
#include "properties/target/target.h"

namespace samebits::bench {

struct Measurement {
  std::string op;
  std::string name;
  harness::Verdict verdict = {};  ///< On the timed calls' output.

  /// A wrong answer has no time.
  [[nodiscard]] bool is_timed() const { return !verdict.checked.empty(); }
  [[nodiscard]] std::string kernel() const {
    return verdict.kernels.empty() ? "" : verdict.kernels[0];
  }
};

/// Times a case's first step on cold inputs, and the floor beside it. The method is in
/// docs/performance.md.
harness::Verdict measure(const harness::Target& target, const harness::Case& subject);

}  // namespace samebits::bench

#pragma once

#include <optional>
#include <string>

#include "properties/case/case.h"
#include "properties/case/verdict.h"
#include "properties/target/target.h"

namespace samebits::bench {

struct Measurement {
  std::string op;
  std::string name;
  std::string kernel = {};
  double microseconds = 0;
  double floor_microseconds = 0;
  std::optional<harness::Failure> failure = {};  ///< A wrong answer has no time.
  std::string skipped = {};
};

/// Times a case's first step on cold inputs, and the read floor beside it. The method is in
/// docs/performance.md.
Measurement measure(const harness::Target& target, const harness::Case& subject,
                    const std::string& name);

}  // namespace samebits::bench

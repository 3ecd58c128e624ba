// A campaign's new cases, and its mix of sizes.
#pragma once

#include <rapidcheck.h>

#include <string>
#include <vector>

#include "properties/case/case.h"
#include "properties/case/verdict.h"

namespace samebits::fuzz {

using namespace harness;

class Breeder {
 public:
  /// Of `ops`, or of all if it is empty, it breeds those that the target has.
  Breeder(const Contract& contract, const std::vector<std::string>& ops);

  [[nodiscard]] const std::vector<std::string>& operators() const { return ops_; }

  [[nodiscard]] CasePtr fresh(const rc::Random& random) const;
  /// With no `mate`, a mutant. Null if no change that it tried gave a new, valid case.
  [[nodiscard]] CasePtr child_of(const Case& parent, const Case* mate, rc::Random random) const;

 private:
  struct Size {
    Contract contract;  ///< The target's, with the budget of this size.
    std::vector<rc::Gen<CasePtr>> generators = {};
  };

  [[nodiscard]] const Size& draw_size() const;

  std::vector<std::string> ops_;
  Size small_;
  Size full_;
};

/// What a run of a case has shown, as numbers below `kFeatureSpace`. Each of the case's own
/// features is paired with the kernel that its first call took.
std::vector<int> features_of(const Case& subject, const Verdict& verdict);
inline constexpr int kFeatureSpace = 1 << 17;

}  // namespace samebits::fuzz

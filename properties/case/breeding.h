// Where new cases come from. It stands apart from `Family` because it needs RapidCheck, which
// cannot be linked into the library that Python workers load.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "properties/case/case.h"

namespace rc {
template <typename T>
class Gen;
}

namespace samebits::harness {

struct Breeding {
  Family (*family)();
  rc::Gen<CasePtr> (*generator)(const Contract& contract, const std::string& op);
  /// Cases on both sides of each size at which the target's plan changes, for some operators.
  std::vector<CasePtr> (*edge_cases)(const Contract& contract, const std::vector<std::string>& ops,
                                     uint32_t seed);
  /// The parent with some part of `mate`, or with some part drawn again if that is null. It draws
  /// as `draw.h` does, and gives null if the result is not within the contract and its budget.
  CasePtr (*child_of)(const Case& parent, const Case* mate, const Contract& contract);
};

/// `op` is one of `operator_names()`.
const Breeding& breeding_of(const std::string& op);

/// For a family's `SpecCase`, whose namespace has the functions that this calls.
template <class OwnCase>
CasePtr child_of(const Case& parent, const Case* mate, const Contract& contract) {
  auto spec = dynamic_cast<const OwnCase&>(parent).spec();
  if (mate == nullptr) {
    mutate(spec, contract);
  } else if (const auto* donor = dynamic_cast<const OwnCase*>(mate)) {
    cross(spec, donor->spec());
  } else {
    return nullptr;
  }
  if (problem_with(spec) || spec.work(contract.budget) > contract.budget.work) return nullptr;
  return is_taken(spec, contract) ? OwnCase::of(std::move(spec)) : nullptr;
}

}  // namespace samebits::harness

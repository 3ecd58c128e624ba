#pragma once

#include <string>
#include <utility>
#include <vector>

#include "properties/case/case.h"

namespace samebits::harness {

/// The passing case that differs least from `failing`, and how, as in "requests[0].length: 16384
/// passes, 16385 fails". Null if there is none.
std::pair<CasePtr, std::string> nearest_of(const std::vector<CasePtr>& passing,
                                           const Case& failing);

}  // namespace samebits::harness

#pragma once

#include <string>
#include <vector>

#include "properties/recurrent/spec.h"

namespace samebits::harness::recurrent {

std::vector<std::string> coarse_features(const Spec& spec);

}  // namespace samebits::harness::recurrent

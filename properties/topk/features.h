#pragma once

#include <string>
#include <vector>

#include "properties/topk/spec.h"

namespace samebits::harness::topk {

std::vector<std::string> coarse_features(const Spec& spec);

}  // namespace samebits::harness::topk

#pragma once

#include "properties/case/breeding.h"

namespace samebits::harness::topk {

Family family();
Breeding breeding();

}  // namespace samebits::harness::topk

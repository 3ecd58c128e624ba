#pragma once

#include "properties/case/breeding.h"

namespace samebits::harness::recurrent {

Family family();
Breeding breeding();

}  // namespace samebits::harness::recurrent

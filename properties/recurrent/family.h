#pragma once

#include "properties/case/case.h"

namespace samebits::harness::recurrent {

Family family();

}  // namespace samebits::harness::recurrent

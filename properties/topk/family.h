#pragma once

#include "properties/case/case.h"

namespace samebits::harness::topk {

Family family();

}  // namespace samebits::harness::topk

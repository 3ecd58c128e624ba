#pragma once

#include <string>

#include "fuzz/summary.h"

namespace samebits::fuzz {

/// One HTML file, with no script, that loads nothing else.
std::string page_of(const Summary& summary);

}  // namespace samebits::fuzz

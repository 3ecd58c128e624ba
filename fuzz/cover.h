#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace samebits::fuzz {

struct Offer {
  std::vector<int> features;
  int64_t work = 0;
};

/// Few of the offers that have every feature of them all between them. Of equals, the one with less
/// work is taken.
std::vector<size_t> covering_set(const std::vector<Offer>& offers);

}  // namespace samebits::fuzz

#include "properties/memory/space.h"

#include <utility>

namespace samebits::harness {

void Space::together(const std::function<void()>& body) {
  is_gathering_ = true;
  try {
    body();
  } catch (...) {
    is_gathering_ = false;
    waiting_.clear();
    throw;
  }
  is_gathering_ = false;
  for (const auto& [type, loops] : std::exchange(waiting_, {})) loops->launch();
}

}  // namespace samebits::harness

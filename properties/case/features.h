#pragma once

#include <fmt/core.h>

#include <bit>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "properties/memory/view.h"

namespace samebits::harness {

/// Collects a case's features, each once.
class Features {
 public:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    names_.insert(fmt::format(format, std::forward<Args>(args)...));
  }

  void add_view(std::string_view tensor, const View& view) {
    const bool is_aligned = view.offset % 8 == 0 && view.row_gap % 8 == 0;
    add("{} aligned {} dense {}", tensor, is_aligned, view.column_stride == 1 && !view.transposed);
    if (view.reversed) add("{} reversed", tensor);
  }

  std::vector<std::string> all() && { return {names_.begin(), names_.end()}; }

 private:
  std::set<std::string> names_;
};

/// The same for all sizes from one power of two to the next.
inline int magnitude_of(int64_t size) {
  return size < 0 ? -1 : std::bit_width(static_cast<uint64_t>(size));
}

}  // namespace samebits::harness

// Where a matrix differs from what was expected, small enough to keep with a finding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace samebits::harness {

class Fields;

struct Picture {
  std::string name = {};  ///< Of the matrix and its axes. Empty for no picture.
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t differing = 0;
  /// A digit for each block of elements: 0 if none differs, 9 if all do.
  std::vector<std::string> lines = {};
};

void describe(Fields& fields, Picture& picture);

/// `differs` takes an index in row-major order.
Picture picture_of(std::string name, size_t rows, size_t columns,
                   const std::function<bool(size_t)>& differs);

}  // namespace samebits::harness

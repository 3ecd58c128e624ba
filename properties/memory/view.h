#pragma once

#include <cstdint>

namespace samebits::harness {

class Fields;

inline constexpr int kMostColumnStride = 8;
/// Of a wider gap between rows, a Buffer touches only the ends.
inline constexpr int64_t kMaxWatchedGap = 1 << 16;

/// How a matrix sits in its buffer, in elements. Every view is valid for every shape.
struct View {
  int offset = 0;  ///< From an aligned address.
  int64_t row_gap = 0;
  int column_stride = 1;
  bool reversed = false;    ///< The rows run backwards.
  bool transposed = false;  ///< Rows and columns swap roles in the fields above.

  bool operator==(const View&) const = default;

  [[nodiscard]] int64_t line_extent(int64_t elements) const {
    return elements == 0 ? 0 : (elements - 1) * column_stride + 1;
  }
  /// From the first element to past the last.
  [[nodiscard]] int64_t extent(int64_t rows, int64_t columns) const {
    const int64_t lines = transposed ? columns : rows;
    return lines == 0 ? 0 : lines * (line_extent(transposed ? rows : columns) + row_gap) - row_gap;
  }
};

void describe(Fields& fields, View& view);

}  // namespace samebits::harness

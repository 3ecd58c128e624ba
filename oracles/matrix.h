// A small dense matrix, and its product on tensor cores.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "numerics/formats.h"
#include "numerics/tensor_core.h"
#include "samebits/types.h"

namespace samebits::oracle {

struct Dense {
  size_t rows;
  size_t columns;
  std::vector<float> values = std::vector<float>(rows * columns);

  /// With `element(row, column)` in each place.
  template <class Element>
  static Dense of(size_t rows, size_t columns, Element element) {
    Dense made = {rows, columns};
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column) made(row, column) = element(row, column);
    }
    return made;
  }

  /// The same shape, with `element(value, row, column)` in each place.
  template <class Element>
  [[nodiscard]] Dense mapped(Element element) const {
    return of(rows, columns, [&](size_t i, size_t j) { return element((*this)(i, j), i, j); });
  }
  [[nodiscard]] Dense transposed() const {
    return of(columns, rows, [&](size_t i, size_t j) { return (*this)(j, i); });
  }

  float& operator()(size_t row, size_t column) { return values[row * columns + column]; }
  float operator()(size_t row, size_t column) const { return values[row * columns + column]; }
};

/// c + a b, where a and b hold values of the 16-bit `dtype`.
inline Dense product(DType dtype, const Dense& a, const Dense& b, Dense c) {
  const auto multiply = dtype == DType::kBF16 ? numerics::tensor_product<numerics::BF16>
                                              : numerics::tensor_product<numerics::F16>;
  multiply(a.values, b.values, c.values, c.columns);
  return c;
}

inline Dense product(DType dtype, const Dense& a, const Dense& b) {
  return product(dtype, a, b, {a.rows, b.columns});
}

}  // namespace samebits::oracle

#include "properties/case/picture.h"

#include <algorithm>
#include <utility>

#include "properties/format/fields.h"

namespace samebits::harness {
namespace {

constexpr size_t kMostLines = 32;
constexpr size_t kMostDigits = 64;

/// Where piece `index` starts, of `count` things in `pieces` pieces.
size_t start_of(size_t index, size_t count, size_t pieces) { return index * count / pieces; }

}  // namespace

void describe(Fields& fields, Picture& picture) {
  fields.optional("name", picture.name);
  fields.optional("rows", picture.rows);
  fields.optional("columns", picture.columns);
  fields.optional("differing", picture.differing);
  fields.optional("lines", picture.lines);
}

Picture picture_of(std::string name, size_t rows, size_t columns,
                   const std::function<bool(size_t)>& differs) {
  Picture picture = {std::move(name), static_cast<int64_t>(rows), static_cast<int64_t>(columns)};
  const size_t lines = std::min(rows, kMostLines);
  const size_t digits = std::min(columns, kMostDigits);
  for (size_t block = 0; block < lines * digits; ++block) {
    const size_t line = block / digits;
    const size_t digit = block % digits;
    int64_t all = 0;
    int64_t differing = 0;
    for (size_t row = start_of(line, rows, lines); row < start_of(line + 1, rows, lines); ++row) {
      for (size_t column = start_of(digit, columns, digits);
           column < start_of(digit + 1, columns, digits); ++column, ++all) {
        differing += differs(row * columns + column) ? 1 : 0;
      }
    }
    if (digit == 0) picture.lines.emplace_back();
    picture.lines.back() += static_cast<char>(differing == 0 ? '0' : '1' + 8 * differing / all);
    picture.differing += differing;
  }
  return picture;
}

}  // namespace samebits::harness

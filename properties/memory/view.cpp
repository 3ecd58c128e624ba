#include "properties/memory/view.h"

#include "properties/format/fields.h"

namespace samebits::harness {

void describe(Fields& fields, View& view) {
  fields.optional("offset", view.offset, {0, 4096});
  fields.optional("row_gap", view.row_gap, {0, int64_t{1} << 33});
  fields.optional("column_stride", view.column_stride, {1, kMostColumnStride});
  fields.optional("reversed", view.reversed);
  fields.optional("transposed", view.transposed);
}

}  // namespace samebits::harness

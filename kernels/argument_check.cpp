#include "kernels/argument_check.h"

#include <cinttypes>
#include <cstdlib>

#include "kernels/simt/launch.h"

namespace samebits {

constexpr auto kInvalid = Status::Code::kInvalidArgument;

void ArgumentCheck::add(const Status& status) {
  if (ok()) status_ = status;
}

void ArgumentCheck::in_range(const char* field, int64_t value, int64_t low, int64_t high) {
  if (value >= low && value <= high) return;
  add(Status::error(kInvalid, "%s is %" PRId64 "; allowed: %" PRId64 " to %" PRId64, field, value,
                    low, high));
}

void ArgumentCheck::equals(const char* field, int64_t value, int64_t wanted, const char* meaning) {
  if (value == wanted) return;
  add(Status::error(kInvalid, "%s is %" PRId64 "; allowed: %" PRId64 " (%s)", field, value, wanted,
                    meaning));
}

void ArgumentCheck::pointer(const char* field, const void* data, size_t alignment,
                            const Device& device) {
  if (reinterpret_cast<uintptr_t>(data) % alignment != 0) {
    add(Status::error(kInvalid, "%s is %p; allowed: a multiple of %zu", field, data, alignment));
  } else if (!simt::can_reach(device, data)) {
    add(Status::error(kInvalid, "%s is %p; allowed: memory on GPU %d", field, data,
                      device.ordinal));
  }
}

void ArgumentCheck::stride(const char* field, int64_t value) {
  constexpr int64_t kLongest = int64_t{1} << 38;
  in_range(field, value, -kLongest, kLongest);
}

void ArgumentCheck::distinct_elements(const char* field, const Matrix<const void>& matrix) {
  const int64_t across = std::abs(matrix.column_stride);
  const int64_t down = std::abs(matrix.row_stride);
  // The elements are distinct when whole rows fit between rows, or whole columns between columns.
  const auto nested = [](int64_t inner, int64_t inner_stride, int64_t outer, int64_t outer_stride) {
    return (inner == 1 || inner_stride > 0) &&
           (outer == 1 || outer_stride > (inner - 1) * inner_stride);
  };
  if (nested(matrix.columns, across, matrix.rows, down)) return;
  if (nested(matrix.rows, down, matrix.columns, across)) return;
  add(Status::error(kInvalid,
                    "%s has strides [%" PRId64 ", %" PRId64 "] for shape [%" PRId64 ", %" PRId64
                    "]; allowed: strides that keep rows, or columns, apart",
                    field, matrix.row_stride, matrix.column_stride, matrix.rows, matrix.columns));
}

}  // namespace samebits

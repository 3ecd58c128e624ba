#include "kernels/argument_check.h"

#include <cinttypes>
#include <cstdlib>

#include "kernels/simt/launch.h"

namespace samebits {

constexpr auto kInvalid = Status::Code::kInvalidArgument;

void ArgumentCheck::add(const Status& status) {
  if (ok()) status_ = status;
}

void ArgumentCheck::add_within(const char* name, const ArgumentCheck& members) {
  if (!members.ok()) add(Status::error(kInvalid, "%s.%s", name, members.status_.message()));
}

void ArgumentCheck::in_range(const char* field, int64_t value, int64_t low, int64_t high) {
  if (value >= low && value <= high) return;
  if (low == high) {
    add(Status::error(kInvalid, "%s is %" PRId64 "; allowed: %" PRId64, field, value, low));
  }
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

void ArgumentCheck::distinct_elements(const char* field, std::span<const int64_t> shape,
                                      std::span<const int64_t> strides) {
  // The elements are distinct when each axis steps over all that the shorter strides reach.
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t step = std::abs(strides[axis]);
    double reached = 0;
    for (size_t other = 0; other < shape.size(); ++other) {
      const int64_t other_step = std::abs(strides[other]);
      if (other == axis || other_step > step) continue;
      reached += static_cast<double>(shape[other] - 1) * static_cast<double>(other_step);
    }
    if (shape[axis] == 1 || static_cast<double>(step) > reached) continue;
    add(Status::error(kInvalid, "%s[%zu] is %" PRId64 "; allowed: strides that keep elements apart",
                      field, axis, strides[axis]));
  }
}

}  // namespace samebits

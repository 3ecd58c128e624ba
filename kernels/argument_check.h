#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "samebits/status.h"
#include "samebits/types.h"

namespace samebits {

/// Validates a launcher's arguments in order and keeps the first complaint.
class ArgumentCheck {
 public:
  void in_range(const char* field, int64_t value, int64_t low, int64_t high);
  void equals(const char* field, int64_t value, int64_t wanted, const char* meaning);
  /// `data` must be aligned memory that `device` can reach.
  void pointer(const char* field, const void* data, size_t alignment, const Device& device);
  /// Short enough that no offset overflows, and longer than any GPU's memory.
  void stride(const char* field, int64_t value);
  /// No two elements of an output may share an address.
  void distinct_elements(const char* field, std::span<const int64_t> shape,
                         std::span<const int64_t> strides);
  void add(const Status& status);
  /// Adds the complaint of a check whose fields are members of `name`.
  void add_within(const char* name, const ArgumentCheck& members);

  [[nodiscard]] bool ok() const { return status_.ok(); }
  Status status() const { return status_; }

 private:
  Status status_;
};

}  // namespace samebits

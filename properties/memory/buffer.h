#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "properties/memory/space.h"
#include "properties/memory/view.h"
#include "properties/target/arguments.h"

namespace samebits::harness {

/// A matrix in a target's memory, with guard bands around it.
///
/// The watched bytes are the elements, the gaps between them and the guards. Of a gap of many
/// megabytes, only the two ends are watched, and the rest is never touched.
class Buffer {
 public:
  Buffer(Space& space, DLDataType dtype, int64_t rows, int64_t columns, const View& view = {});

  [[nodiscard]] const Tensor& matrix() const { return matrix_; }
  /// For a buffer of one row.
  [[nodiscard]] Tensor vector() const;

  /// Sets every watched byte.
  void poison(uint8_t byte);

  /// The elements of an int32 buffer, row by row.
  void write(std::span<const int32_t> values);
  [[nodiscard]] std::vector<int32_t> read() const;

  struct Change {
    int64_t offset;  ///< In bytes from element [0, 0].
    uint8_t before;
    uint8_t after;
  };
  [[nodiscard]] Allocation snapshot() const;
  [[nodiscard]] std::optional<Change> first_change_since(const Allocation& snapshot) const;
  /// Of one or more buffers in the same space.
  static bool any_changed(const std::map<const Buffer*, Allocation>& snapshots);

  struct Sweep;  ///< Public for nvcc's sake.

 private:
  void start(Sweep sweep) const;
  [[nodiscard]] uint8_t* band(int64_t index) const;

  Space* space_;
  Allocation memory_;
  Tensor matrix_;
  Bands bands_;
};

}  // namespace samebits::harness

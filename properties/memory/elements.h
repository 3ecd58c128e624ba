// Moves the elements of a strided tensor between a target's memory and the host.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "properties/memory/space.h"
#include "properties/target/arguments.h"

namespace samebits::harness {

/// Each element's bits, zero-extended. A 64-bit integer is cut to 32 bits, and sign-extended back.
using Words = std::vector<uint32_t>;

/// The first `count` indices.
std::vector<int> first_lines(int64_t count);

/// `lines` index the first of up to four axes. The other axes are taken whole, in row-major order.
Words read_lines(Space& space, const Tensor& tensor, std::span<const int> lines);
/// A read that may share its launch with others, in `Space::together`.
class Reading {
 public:
  Reading(Space& space, const Tensor& tensor, std::span<const int> lines);

  /// The next `lines` of those that were asked for. It waits for them.
  Words take(size_t lines);

 private:
  Space* space_;
  size_t line_size_;
  bool is_shared_ = true;
  Allocation packed_;
  size_t taken_ = 0;
};

void write_lines(Space& space, const Tensor& tensor, std::span<const int> lines,
                 std::span<const uint32_t> words);

}  // namespace samebits::harness

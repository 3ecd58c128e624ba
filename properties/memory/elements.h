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

/// `lines` index the first of up to three axes. The other axes are taken whole, in row-major order.
Words read_lines(Space& space, const Tensor& tensor, std::span<const int> lines);
/// The same, in pieces of `counts` lines each.
std::vector<Words> read_pieces(Space& space, const Tensor& tensor, std::span<const int> lines,
                               std::span<const int> counts);
void write_lines(Space& space, const Tensor& tensor, std::span<const int> lines,
                 std::span<const uint32_t> words);

}  // namespace samebits::harness

// Products as Hopper's tensor cores compute them, for the host.
#pragma once

#include <cstddef>
#include <span>

namespace samebits::numerics {

/// The products that one step adds up. A longer sum chains steps.
inline constexpr size_t kStepDepth = 16;

/// c plus the dot product of values that `Format` holds exactly.
///
/// A product is exact, and its exponent is the sum of its operands', a subnormal having the least.
/// With E the largest exponent of any term but a zero, and at least -133, each term is truncated to
/// a multiple of 2^(E - 25). Their exact sum is truncated to fp32. No result is -0.
template <class Format>
float tensor_step(std::span<const float, kStepDepth> a, std::span<const float, kStepDepth> b,
                  float c);

/// c += a b by such steps, vectorised. All are dense and row-major, and c has `columns` columns.
/// The depth is a multiple of 16, and `columns` of 8.
template <class Format>
void tensor_product(std::span<const float> a, std::span<const float> b, std::span<float> c,
                    size_t columns);

}  // namespace samebits::numerics

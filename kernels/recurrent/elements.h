// Loads and stores of floats. Loading and widening are separate steps, so that a thread can start
// all of its loads before it waits for any.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/simt/device.h"
#include "numerics/formats.h"
#include "samebits/types.h"

namespace samebits::recurrent {

using numerics::BF16;
using numerics::F16;
using numerics::F32;

template <size_t kCount>
using Floats = std::array<float, kCount>;

template <class Visit>
SB_DEVICE void with_half_format(DType dtype, Visit visit) {
  if (dtype == DType::kBF16) {
    visit(BF16{});
  } else {
    visit(F16{});
  }
}

template <class Visit>
SB_DEVICE void with_format(DType dtype, Visit visit) {
  if (dtype == DType::kF32) {
    visit(F32{});
  } else {
    with_half_format(dtype, visit);
  }
}

/// No index is negative, and saying so halves the instructions of each product.
template <class Void, size_t kAxes, class... Index>
SB_DEVICE int64_t offset_of(const Array<Void, kAxes>& array, Index... index) {
  size_t axis = 0;
  int64_t offset = 0;
  ((offset += static_cast<uint32_t>(index) * array.strides[axis++]), ...);
  return offset;
}

/// Activations are always 16 bits wide.
template <size_t kAxes, class... Index>
SB_DEVICE const uint16_t* halves_at(const Input<kAxes>& array, Index... index) {
  return static_cast<const uint16_t*>(array.data) + offset_of(array, index...);
}
template <size_t kAxes, class... Index>
SB_DEVICE uint16_t* halves_at(const Output<kAxes>& array, Index... index) {
  return static_cast<uint16_t*>(array.data) + offset_of(array, index...);
}

/// Where an element of any type lies. Null if its array is absent.
struct Element {
  const std::byte* address;
  bool is_f32;

  /// An absent one has the bits of +0.
  [[nodiscard]] SB_DEVICE uint32_t fetch() const {
    if (address == nullptr) return 0;
    if (is_f32) return *reinterpret_cast<const uint32_t*>(address);
    return *reinterpret_cast<const uint16_t*>(address);
  }

  SB_DEVICE void prefetch() const {
    if (address != nullptr) simt::prefetch(address);
  }
};

template <class Void, size_t kAxes, class... Index>
SB_DEVICE Element element_of(const Array<Void, kAxes>& array, Index... index) {
  const auto* first = static_cast<const std::byte*>(array.data);
  const int64_t bytes = offset_of(array, index...) * size_of(array.dtype);
  return {first == nullptr ? nullptr : first + bytes, array.dtype == DType::kF32};
}

template <size_t kCount>
SB_DEVICE std::array<uint32_t, kCount> fetch_all(const std::array<Element, kCount>& elements) {
  std::array<uint32_t, kCount> bits;
  SB_UNROLL
  for (size_t index = 0; index < kCount; ++index) bits[index] = elements[index].fetch();
  return bits;
}

// These compute each type's result and pick one, which is cheaper than a branch.
SB_DEVICE float widen(uint32_t bits, DType dtype) {
  const float as_f16 = F16::widen(bits);
  const float as_other = F32::widen(bits << (dtype == DType::kF32 ? 0 : 16));
  return dtype == DType::kF16 ? as_f16 : as_other;
}
SB_DEVICE uint16_t narrow_half(float value, DType dtype) {
  const uint16_t as_bf16 = BF16::narrow(value);
  const uint16_t as_f16 = F16::narrow(value);
  return dtype == DType::kBF16 ? as_bf16 : as_f16;
}

/// `kCount` 16-bit elements.
template <int kCount>
struct Pack {
  simt::Words<kCount / 2> pairs;

  /// Unless `kPacked`, only the first `count` exist and the others are +0.
  template <bool kPacked>
  static SB_DEVICE Pack load(const uint16_t* first, int64_t stride, int count) {
    Pack pack = {};
    if constexpr (kPacked) {
      pack.pairs = simt::read_words<kCount / 2>(first);
    } else {
      SB_UNROLL
      for (int index = 0; index < kCount; ++index) {
        const uint32_t bits = index < count ? first[index * stride] : 0;
        pack.pairs.word[index / 2] |= bits << index % 2 * 16;
      }
    }
    return pack;
  }

  template <bool kPacked>
  SB_DEVICE void store(uint16_t* first, int64_t stride, int count) const {
    if constexpr (kPacked) {
      simt::write_words(first, pairs);
    } else {
      SB_UNROLL
      for (int index = 0; index < kCount; ++index) {
        if (index < count) first[index * stride] = pairs.word[index / 2] >> index % 2 * 16;
      }
    }
  }

  static SB_DEVICE Pack filled(uint16_t bits) {
    Pack pack;
    for (uint32_t& pair : pack.pairs.word) pair = bits * 0x10001U;
    return pack;
  }

  template <class Format>
  static SB_DEVICE Pack narrowed(const Floats<kCount>& values) {
    Pack pack;
    SB_UNROLL
    for (int pair = 0; pair < kCount / 2; ++pair) {
      pack.pairs.word[pair] = Format::narrow_pair(values[2 * pair], values[2 * pair + 1]);
    }
    return pack;
  }

  template <class Format>
  [[nodiscard]] SB_DEVICE Floats<kCount> widened() const {
    Floats<kCount> values;
    SB_UNROLL
    for (int pair = 0; pair < kCount / 2; ++pair) {
      values[2 * pair] = Format::widen(pairs.word[pair]);
      values[2 * pair + 1] = Format::widen_high(pairs.word[pair]);
    }
    return values;
  }
};

/// The bits of `count` elements, one by one. The rest are those of +0.
template <class Bits, int kCount>
SB_DEVICE std::array<uint32_t, kCount> gather_bits(const void* data, int64_t first, int64_t stride,
                                                   int count) {
  const auto* elements = static_cast<const Bits*>(data) + first;
  std::array<uint32_t, kCount> bits;
  SB_UNROLL
  for (int index = 0; index < kCount; ++index)
    bits[index] = index < count ? elements[index * stride] : 0;
  return bits;
}

template <class Format, size_t kCount>
SB_DEVICE Floats<kCount> widen_each(const std::array<uint32_t, kCount>& bits) {
  Floats<kCount> values;
  SB_UNROLL
  for (size_t index = 0; index < kCount; ++index) values[index] = Format::widen(bits[index]);
  return values;
}

template <class Format, int kCount>
SB_DEVICE Floats<kCount> gather(const void* data, int64_t first, int64_t stride, int count) {
  return widen_each<Format>(gather_bits<typename Format::Bits, kCount>(data, first, stride, count));
}

template <class Format, size_t kCount>
SB_DEVICE void scatter(void* data, int64_t first, int64_t stride, int count,
                       const Floats<kCount>& values) {
  auto* elements = static_cast<typename Format::Bits*>(data) + first;
  SB_UNROLL
  for (int index = 0; index < static_cast<int>(kCount); ++index) {
    if (index < count) elements[index * stride] = Format::narrow(values[index]);
  }
}

/// A warp starts some rows of a slot on their way to L2. They are counted across its heads.
SB_DEVICE void prefetch_rows(const Output<4>& pool, int slot, int first_row, int rows) {
  constexpr int kLineBytes = 128;
  const auto key_dim = static_cast<int>(pool.shape[3]);
  const int64_t first = slot * pool.strides[0] + first_row * key_dim;
  SB_UNROLL_BY(1)
  for (int byte = simt::lane() * kLineBytes; byte < rows * key_dim * size_of(pool.dtype);
       byte += simt::kWarpSize * kLineBytes) {
    simt::prefetch(static_cast<std::byte*>(pool.data) + first * size_of(pool.dtype) + byte);
  }
}

/// Adds neighbours, then neighbouring pairs, and so on, over `lanes` lanes that are `spacing`
/// apart. This order is part of the result.
template <size_t kCount>
SB_DEVICE Floats<kCount> sum_over_lanes(Floats<kCount> values, int lanes, int spacing = 1) {
  SB_UNROLL
  for (int distance = 1; distance < simt::kWarpSize; distance *= 2) {
    if (distance >= lanes) break;
    const Floats<kCount> others = simt::shuffle_xor(values, distance * spacing);
    SB_UNROLL
    for (size_t index = 0; index < kCount; ++index) values[index] += others[index];
  }
  return values;
}

}  // namespace samebits::recurrent

// Moves a few channels by a few columns of a conv's weights or window.
#pragma once

#include <array>

#include "kernels/recurrent/elements.h"
#include "kernels/recurrent/kernels.h"
#include "kernels/recurrent/probes.h"

namespace samebits::recurrent::conv {

inline constexpr int kChannels = kConvThreadChannels;
using Values = Floats<kChannels>;

template <int kColumns>
using Block = std::array<Values, kColumns>;

enum class Packing : uint8_t {
  kNone,
  kByColumn,   ///< A column's channels lie together.
  kByChannel,  ///< The whole block lies together, a channel at a time.
};

/// Of a pool, or of weights as a pool of one slot. Only elements of the activations' type are
/// packed.
inline Packing packing_of(const Input<3>& pool, int64_t block_columns, DType dtype) {
  const auto [slots, channels, columns] = pool.shape;
  const auto [slot_stride, channel_stride, column_stride] = pool.strides;
  const auto is_packed = [&](const Input<3>& view) { return moves_in_packs(view, kChannels); };
  if (pool.dtype != dtype) return Packing::kNone;
  if (is_packed({pool.data,
                 dtype,
                 {slots, columns, channels},
                 {slot_stride, column_stride, channel_stride}})) {
    SB_PROBE("conv1d.blocks.by_column");
    return Packing::kByColumn;
  }
  if (columns == block_columns && channel_stride == columns &&
      is_packed({pool.data, dtype, {slots, 1, channels}, {slot_stride, 0, column_stride}})) {
    SB_PROBE("conv1d.blocks.by_channel");
    return Packing::kByChannel;
  }
  return Packing::kNone;
}

struct Pool : Output<3> {
  Packing packing;
};

/// `count` channels from `channel` on.
struct Corner {
  int slot;
  int channel;
  int column;
  int count;
};

/// Whether the packs of a block hold its columns, or its elements channel by channel.
template <int kColumns, class Visit>
SB_DEVICE void for_each_packed(Packing packing, Visit visit) {
  if (packing == Packing::kByColumn) {
    SB_UNROLL
    for (int index = 0; index < kColumns * kChannels; ++index)
      visit(index, index / kChannels, index % kChannels);
  } else {
    SB_UNROLL
    for (int index = 0; index < kColumns * kChannels; ++index)
      visit(index, index % kColumns, index / kColumns);
  }
}

SB_DEVICE int64_t pack_stride(const Pool& pool) {
  return pool.packing == Packing::kByColumn ? pool.strides[2] : kChannels;
}

/// Elements' bits, or in the first half of each column a pack.
template <int kColumns>
using RawBlock = std::array<std::array<uint32_t, kChannels>, kColumns>;

template <int kColumns>
SB_DEVICE RawBlock<kColumns> fetch_block(const Pool& pool, const Corner& corner) {
  const int64_t first = offset_of(pool, corner.slot, corner.channel, corner.column);
  RawBlock<kColumns> raw = {};
  const auto gather_all = [&](auto bits) {
    SB_UNROLL
    for (int column = 0; column < kColumns; ++column) {
      raw[column] = gather_bits<decltype(bits), kChannels>(
          pool.data, first + column * pool.strides[2], pool.strides[1], corner.count);
    }
  };
  if (pool.packing != Packing::kNone) {
    SB_UNROLL
    for (int pack = 0; pack < kColumns; ++pack) {
      const auto pairs = simt::read_words<2>(static_cast<const uint16_t*>(pool.data) + first +
                                             pack * pack_stride(pool));
      raw[pack] = {pairs.word[0], pairs.word[1]};
    }
  } else if (pool.dtype == DType::kF32) {
    gather_all(uint32_t{});
  } else {
    gather_all(uint16_t{});
  }
  return raw;
}

template <class Format, int kColumns>
SB_DEVICE Block<kColumns> widen_block(const Pool& pool, const RawBlock<kColumns>& raw) {
  Block<kColumns> block;
  if (pool.packing == Packing::kNone) {
    with_format(pool.dtype, [&](auto format) {
      SB_UNROLL
      for (int column = 0; column < kColumns; ++column)
        block[column] = widen_each<decltype(format)>(raw[column]);
    });
    return block;
  }
  Block<kColumns> packs;
  SB_UNROLL
  for (int pack = 0; pack < kColumns; ++pack)
    packs[pack] = Pack<kChannels>{{{raw[pack][0], raw[pack][1]}}}.template widened<Format>();
  for_each_packed<kColumns>(pool.packing, [&](int index, int column, int channel) {
    block[column][channel] = packs[index / kChannels][index % kChannels];
  });
  return block;
}

/// The pool is of the activations' type or fp32.
template <class Format, int kColumns>
SB_DEVICE void store_block(const Pool& pool, const Corner& corner, const Block<kColumns>& block) {
  const int64_t first = offset_of(pool, corner.slot, corner.channel, corner.column);
  if (pool.packing == Packing::kNone) {
    SB_UNROLL
    for (int column = 0; column < kColumns; ++column) {
      const int64_t offset = first + column * pool.strides[2];
      if (pool.dtype == DType::kF32) {
        scatter<F32>(pool.data, offset, pool.strides[1], corner.count, block[column]);
      } else {
        scatter<Format>(pool.data, offset, pool.strides[1], corner.count, block[column]);
      }
    }
    return;
  }
  Block<kColumns> packs;
  for_each_packed<kColumns>(pool.packing, [&](int index, int column, int channel) {
    packs[index / kChannels][index % kChannels] = block[column][channel];
  });
  SB_UNROLL
  for (int pack = 0; pack < kColumns; ++pack) {
    auto* address = static_cast<uint16_t*>(pool.data) + first + pack * pack_stride(pool);
    Pack<kChannels>::narrowed<Format>(packs[pack]).template store<true>(address, 1, kChannels);
  }
}

}  // namespace samebits::recurrent::conv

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

template <class Format, int kColumns>
SB_DEVICE Block<kColumns> load_block(const Pool& pool, const Corner& corner) {
  const int64_t first = offset_of(pool, corner.slot, corner.channel, corner.column);
  Block<kColumns> block;
  if (pool.packing == Packing::kNone) {
    with_format(pool.dtype, [&](auto format) {
      SB_UNROLL
      for (int column = 0; column < kColumns; ++column) {
        block[column] = gather<decltype(format), kChannels>(
            pool.data, first + column * pool.strides[2], pool.strides[1], corner.count);
      }
    });
    return block;
  }
  Block<kColumns> packs;
  SB_UNROLL
  for (int pack = 0; pack < kColumns; ++pack) {
    const auto* address =
        static_cast<const uint16_t*>(pool.data) + first + pack * pack_stride(pool);
    packs[pack] = Pack<kChannels>::load<true>(address, 1, kChannels).template widened<Format>();
  }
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

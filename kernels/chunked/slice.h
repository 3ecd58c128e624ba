// 64 rows of a head's state, held as a group's sums, and how they move to and from a pool.
#pragma once

#include "kernels/chunked/stage.h"
#include "kernels/recurrent/probes.h"

namespace samebits::recurrent::chunked {

template <class Shape>
class Slice {
 public:
  std::array<Panel, Shape::kPanels> panels = {};

  SB_DEVICE Slice(const Args<typename Shape::Rule>& args, Seat seat, int number)
      : args_(args), seat_(seat), number_(number) {}

  SB_DEVICE void load(const Step& step) {
    panels = {};
    if (step.read_slot == Step::kFromZero) {
      SB_PROBE("chunks.state.reset");
      return;
    }
    const Output<4>& pool = args_.tensors.pools.state;
    with_format(pool.dtype, [&](auto format) {
      using Format = decltype(format);
      for_each_pair<Format>(pool, step.read_slot, step, [](float* pair, const auto* stored) {
        const auto bits = read_pair(stored);
        pair[0] = Format::widen(bits.first);
        pair[1] = Format::widen(bits.second);
      });
    });
  }

  SB_DEVICE void save(const Step& step) {
    const StatePools& pools = args_.tensors.pools;
    const Output<4>& pool = step.saves_snapshot ? pools.snapshots : pools.state;
    with_format(pool.dtype, [&](auto format) {
      using Format = decltype(format);
      for_each_pair<Format>(pool, step.save_slot, step, [](const float* pair, auto* stored) {
        write_pair(stored, {Format::narrow(pair[0]), Format::narrow(pair[1])});
      });
    });
  }

  [[nodiscard]] SB_DEVICE bool changes_at_end_of_chunk() const {
    return args_.tensors.pools.state.dtype != DType::kF32 ||
           args_.key_dim != Shape::kPanels * kTileSize;
  }

  /// Leaves it as a save and a load would, so that a prompt may be cut here.
  SB_DEVICE void end_chunk() {
    const DType dtype = args_.tensors.pools.state.dtype;
    if (dtype != DType::kF32) {
      SB_PROBE("chunks.state.16_bit");
      with_half_format(dtype, [&](auto format) {
        for_each_block([&](Sums& sums, int /*column*/) {
          sums = widened<decltype(format)>(chunked::narrowed<decltype(format)>(sums));
        });
      });
    }
    if (args_.key_dim == Shape::kPanels * kTileSize) return;
    // An infinite u times a key's padding is NaN.
    SB_PROBE("chunks.state.padded");
    for_each_block([&](Sums& sums, int column) {
      SB_UNROLL
      for (int element = 0; element < 8; ++element) {
        if (column + simt::column_in_block(seat_.lane, element) >= args_.key_dim) sums[element] = 0;
      }
    });
  }

  [[nodiscard]] SB_DEVICE std::array<Strip, Shape::kPanels> narrowed() const {
    std::array<Strip, Shape::kPanels> strips;
    SB_UNROLL
    for (int panel = 0; panel < Shape::kPanels; ++panel)
      strips[panel] = chunked::narrowed<typename Shape::Format>(panels[panel]);
    return strips;
  }

  /// Each with its first column.
  template <class Visit>
  SB_DEVICE void for_each_block(Visit visit) {
    SB_UNROLL
    for (int block = 0; block < Shape::kPanels * kTileBlocks; ++block)
      visit(panels[block / kTileBlocks][block % kTileBlocks], block * kBlockSize);
  }

 private:
  /// Only the Hopper kernel's pools are known to be aligned.
  template <class Bits>
  struct alignas(sizeof(Bits) * (Shape::kHopper ? 2 : 1)) Stored {
    Bits first;
    Bits second;
  };
  template <class Bits>
  static SB_DEVICE Stored<Bits> read_pair(const Bits* at) {
    return *reinterpret_cast<const Stored<Bits>*>(at);
  }
  template <class Bits>
  static SB_DEVICE void write_pair(Bits* at, Stored<Bits> pair) {
    *reinterpret_cast<Stored<Bits>*>(at) = pair;
  }

  /// Those that lie within the head, each with its place in the slot.
  template <class Format, class Visit>
  SB_DEVICE void for_each_pair(const Output<4>& pool, int slot, const Step& step, Visit visit) {
    const int first_column = simt::opaque(simt::column_in_block(seat_.lane, 0));
    SB_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int row = step.first_row + number_ * kSliceRows + seat_.row(half);
      const int columns = row < args_.value_dim ? args_.key_dim - first_column : 0;
      auto* first =
          static_cast<typename Format::Bits*>(pool.data) + slot * pool.strides[0] +
          ((step.head * args_.value_dim + std::min(row, args_.value_dim - 1)) * args_.key_dim +
           first_column);
      for_each_block([&](Sums& sums, int column) {
        if (column < columns) visit(&sums[2 * half], first + column);
        if (column + 8 < columns) visit(&sums[2 * half + 4], first + column + 8);
      });
    }
  }

  const Args<typename Shape::Rule>& args_;
  Seat seat_;
  int number_;  ///< Among the block's.
};

}  // namespace samebits::recurrent::chunked

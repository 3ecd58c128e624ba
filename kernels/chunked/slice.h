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
    if (step.read_slot == Step::kFromZero) {
      panels = {};
      SB_PROBE("chunks.state.reset");
      return;
    }
    const Output<4>& pool = args_.tensors.pools.state;
    with_format(pool.dtype, [&](auto format) {
      using Format = decltype(format);
      for_each_run<Format>(
          pool, step.read_slot, step, [](Sums& sums, int half, const auto* stored, bool is_inside) {
            const auto bits =
                is_inside ? *reinterpret_cast<const Stored<Format>*>(stored) : Stored<Format>{};
            SB_UNROLL
            for (int index = 0; index < 4; ++index)
              sums[element_of(half, index)] = Format::widen(bits.elements[index]);
          });
    });
    for_each_block([&](Sums& sums, int /*column*/) {
      SB_UNROLL
      for (int half = 0; half < 2; ++half) {
        const Floats<4> own = traded(sums, half);
        SB_UNROLL
        for (int index = 0; index < 4; ++index) sums[element_of(half, index)] = own[index];
      }
    });
    if (args_.log.is_given()) replay(step);
  }

  SB_DEVICE void save(const Step& step) {
    const StatePools& pools = args_.tensors.pools;
    const Output<4>& pool = step.saves_snapshot ? pools.snapshots : pools.state;
    with_format(pool.dtype, [&](auto format) {
      using Format = decltype(format);
      for_each_run<Format>(pool, step.save_slot, step,
                           [&](const Sums& sums, int half, auto* stored, bool is_inside) {
                             const Floats<4> run = traded(sums, half);
                             Stored<Format> bits;
                             SB_UNROLL
                             for (int index = 0; index < 4; ++index)
                               bits.elements[index] = Format::narrow(run[index]);
                             if (is_inside) *reinterpret_cast<Stored<Format>*>(stored) = bits;
                           });
    });
    if (!args_.log.is_given() || pool.data != pools.state.data) return;
    simt::sync_warp();  // All lanes have read their marks.
    const int row = first_row(step) + seat_.lane * kStripRows;
    if (seat_.lane < 2 && row < args_.value_dim)
      args_.log.mark(step.save_slot, args_.log.strip_of(step.head, row)) = 0;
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
  /// Of the warp's two strips.
  [[nodiscard]] SB_DEVICE int first_row(const Step& step) const {
    return step.first_row + number_ * kSliceRows + seat_.warp * kBlockSize;
  }

  /// Applies the slot's log, as the recurrence would have. A prompt seldom follows a decode, so
  /// this is kept small and not made quick.
  SB_DEVICE void replay(const Step& step) {
    const Log& log = args_.log;
    if (first_row(step) >= args_.value_dim) return;
    const int strip = log.strip_of(step.head, first_row(step));
    const Mark mark = Mark::of(log.mark(step.read_slot, strip));
    const bool has_second = first_row(step) + kStripRows < args_.value_dim;
    const float* updates = log.updates(step.read_slot, strip) + simt::row_in_block(seat_.lane, 0);
    const float* keys =
        log.keys(step.read_slot, mark.bank, args_.heads_per_group.quotient(step.head));
    SB_UNROLL_BY(1)
    for (int entry = 0; entry < mark.length;
         ++entry, updates += kStripRows, keys += args_.key_dim) {
      SB_PROBE("chunks.state.replay");
      const float decay = log.decays(step.read_slot, mark.bank, step.head)[entry];
      const Floats<2> corrections = {updates[0],
                                     has_second ? updates[kLogEntries * kStripRows] : 0};
      for_each_block([&](Sums& sums, int first_column) {
        SB_UNROLL
        for (int element = 0; element < 8; ++element) {
          const int column = first_column + simt::column_in_block(seat_.lane, element);
          if (column < args_.key_dim)
            sums[element] = fmaf(corrections[element / 2 % 2], keys[column], sums[element] * decay);
        }
      });
    }
  }

  /// Only the Hopper kernel's pools are known to be aligned.
  template <class Format>
  struct alignas(sizeof(typename Format::Bits) * (Shape::kHopper ? 4 : 1)) Stored {
    typename Format::Bits elements[4];
  };

  /// Of the lane's four in the first or the second of its rows.
  static constexpr int element_of(int half, int index) {
    return 2 * half + index % 2 + index / 2 * 4;
  }

  /// Neighbours trade so that each has a run of 4 for two pairs, or the other way round. That
  /// halves the requests to L2, whose rate limits a load or a save.
  [[nodiscard]] SB_DEVICE Floats<4> traded(const Sums& sums, int half) const {
    const bool is_odd = (seat_.lane & 1) != 0;
    const Floats<2> low = {sums[element_of(half, 0)], sums[element_of(half, 1)]};
    const Floats<2> high = {sums[element_of(half, 2)], sums[element_of(half, 3)]};
    const auto pick = [&](const Floats<2>& if_odd, const Floats<2>& if_even) {
      return Floats<2>{simt::select(is_odd, if_odd[0], if_even[0]),
                       simt::select(is_odd, if_odd[1], if_even[1])};
    };
    const Floats<2> theirs = simt::shuffle_xor(pick(low, high), 1);
    return std::bit_cast<Floats<4>>(std::array{pick(theirs, low), pick(high, theirs)});
  }

  /// Each row of each block, with the place of the lane's run in the slot, and whether it has one.
  template <class Format, class Visit>
  SB_DEVICE void for_each_run(const Output<4>& pool, int slot, const Step& step, Visit visit) {
    const int first_column = simt::opaque((seat_.lane & 1) * 8 + (seat_.lane & 2) * 2);
    SB_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int row = step.first_row + number_ * kSliceRows + seat_.row(half);
      const int columns = row < args_.value_dim ? args_.key_dim - first_column : 0;
      auto* first =
          static_cast<typename Format::Bits*>(pool.data) + slot * pool.strides[0] +
          ((step.head * args_.value_dim + std::min(row, args_.value_dim - 1)) * args_.key_dim +
           first_column);
      for_each_block(
          [&](Sums& sums, int column) { visit(sums, half, first + column, column < columns); });
    }
  }

  const Args<typename Shape::Rule>& args_;
  Seat seat_;
  int number_;  ///< Among the block's.
};

}  // namespace samebits::recurrent::chunked

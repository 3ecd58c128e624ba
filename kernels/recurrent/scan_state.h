// A thread's part of a head's state: how it moves between a pool and registers.
#pragma once

#include <bit>

#include "kernels/recurrent/batch.h"
#include "kernels/recurrent/scan_tile.h"

namespace samebits::recurrent {

/// Starts a warp's rows on their way to L2 while earlier work still runs. That work may yet change
/// the slot or the state, which wastes the prefetch and does no harm.
template <class Shape, class Args>
SB_DEVICE void prefetch_state(const Args& args, int row_index, const Place& place) {
  constexpr int kLineBytes = 128;
  const Output<4>& pool = args.tensors.pools.state;
  const int slot = simt::peek(&args.batch.read_slots.at(row_index));
  if (is_outside(slot, args.batch.slots)) return;
  const int64_t first =
      slot * pool.strides[0] + (place.head * args.value_dim + place.first_row) * args.key_dim;
  const int rows = std::min(args.value_dim - place.first_row, int{Shape::kWarpRows});
  SB_UNROLL_BY(1)
  for (int byte = simt::lane() * kLineBytes; byte < rows * args.key_dim * size_of(pool.dtype);
       byte += simt::kWarpSize * kLineBytes) {
    simt::prefetch(static_cast<std::byte*>(pool.data) + first * size_of(pool.dtype) + byte);
  }
}

template <class Shape>
class State {
 public:
  std::array<typename Shape::Columns, Shape::kThreadRows> rows = {};

  template <class Args>
  SB_DEVICE State(const Args& args, const Place& place)
      : dtype_(args.tensors.pools.state.dtype),
        key_dim_(Shape::kGeneral ? args.key_dim : Shape::kChunks * kChunkColumns),
        rows_left_(args.value_dim - place.first_row - Shape::row_of(0)),
        first_((place.head * args.value_dim + place.first_row + Shape::row_of(0)) * key_dim_ +
               Shape::first_column(0)) {}

  [[nodiscard]] SB_DEVICE bool is_16_bit() const { return dtype_ != DType::kF32; }

  /// `finish_load` must follow. Other loads can wait alongside in between.
  SB_DEVICE void start_load(const Output<4>& pool, const Row& row) {
    if (!row.has_state) {
      SB_PROBE("scan.state.reset");
      return;
    }
    const int64_t first = row.read_slot * pool.strides[0] + first_;
    if constexpr (Shape::kGeneral) {
      with_format(dtype_, [&](auto format) {
        for_each_chunk([&](Floats<4>& chunk, int offset) {
          chunk = gather<decltype(format), 4>(pool.data, first + offset, 1, 4);
        });
      });
    } else if (is_16_bit()) {
      SB_PROBE("scan.state.16_bit");
      for_each_chunk([&](Floats<4>& chunk, int offset) {
        const auto pairs = simt::read_words<2>(static_cast<uint16_t*>(pool.data) + first + offset);
        chunk[0] = numerics::float_of(pairs.word[0]);
        chunk[1] = numerics::float_of(pairs.word[1]);
      });
    } else {
      SB_PROBE("scan.state.f32");
      for_each_chunk([&](Floats<4>& chunk, int offset) {
        chunk = read_floats(static_cast<float*>(pool.data) + first + offset);
      });
    }
  }

  SB_DEVICE void finish_load() {
    if (Shape::kGeneral || !is_16_bit()) return;
    with_half_format(dtype_, [&](auto format) {
      for_all_chunks([&](Floats<4>& chunk) {
        const Pack<4> pack = {{{numerics::bits_of(chunk[0]), numerics::bits_of(chunk[1])}}};
        chunk = pack.widened<decltype(format)>();
      });
    });
  }

  SB_DEVICE void store(void* pool, int64_t slot_offset) {
    const int64_t first = slot_offset + first_;
    with_format(dtype_, [&](auto format) {
      using Format = decltype(format);
      auto* elements = static_cast<typename Format::Bits*>(pool) + first;
      for_each_chunk([&](Floats<4>& chunk, int offset) {
        if constexpr (Shape::kGeneral) {
          scatter<Format>(elements, offset, 1, 4, chunk);
        } else if constexpr (std::is_same_v<Format, F32>) {
          simt::write_words(elements + offset, std::bit_cast<simt::Words<4>>(chunk));
        } else {
          simt::write_words(elements + offset, Pack<4>::narrowed<Format>(chunk).pairs);
        }
      });
    });
  }

  /// As a store to a 16-bit pool and a load from it would.
  SB_DEVICE void round() {
    with_half_format(dtype_, [&](auto format) {
      using Format = decltype(format);
      for_all_chunks([&](Floats<4>& chunk) {
        chunk = Pack<4>::narrowed<Format>(chunk).template widened<Format>();
      });
    });
  }

 private:
  template <class Visit>
  SB_DEVICE void for_all_chunks(Visit visit) {
    SB_UNROLL
    for (auto& row : rows) {
      SB_UNROLL
      for (Floats<4>& chunk : row) visit(chunk);
    }
  }

  /// Those that lie within the head, each with its offset from the thread's first element.
  template <class Visit>
  SB_DEVICE void for_each_chunk(Visit visit) {
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own) {
      SB_UNROLL
      for (int chunk = 0; chunk < Shape::kChunks; ++chunk) {
        if (own * kLaneGroups < rows_left_ && Shape::holds(chunk, key_dim_)) {
          visit(rows[own][chunk], own * kLaneGroups * key_dim_ + chunk * kChunkColumns);
        }
      }
    }
  }

  DType dtype_;
  int key_dim_;
  int rows_left_;
  int first_;
};

}  // namespace samebits::recurrent

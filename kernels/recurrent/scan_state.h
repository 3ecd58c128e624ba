// A thread's part of a head's state: its arithmetic, and how it moves to and from a pool.
#pragma once

#include <bit>

#include "kernels/recurrent/batch.h"
#include "kernels/recurrent/scan_tile.h"

namespace samebits::recurrent {

/// What a thread needs of one token to update its part of the state.
template <class Shape>
struct Token {
  typename Shape::Columns key;
  typename Shape::RowValues values;
  Gates gates;
};

template <class Shape>
class State {
 public:
  using Columns = typename Shape::Columns;
  using RowValues = typename Shape::RowValues;

  template <class Args>
  SB_DEVICE State(const Args& args, const Place& place)
      : dtype_(Shape::kLogged ? DType::kF32 : args.tensors.pools.state.dtype),
        key_dim_(Shape::kGeneral ? args.key_dim : Shape::kChunks * kChunkColumns),
        rows_left_(args.value_dim - place.first_row - Shape::row_of(0)),
        first_((place.head * args.value_dim + place.first_row + Shape::row_of(0)) * key_dim_ +
               4 * Shape::eighth()) {}

  [[nodiscard]] SB_DEVICE bool is_16_bit() const { return dtype_ != DType::kF32; }

  /// `finish_load` must follow. Other loads can wait alongside in between.
  SB_DEVICE void start_load(const Output<4>& pool, const Row& row) {
    rows_ = {};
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

  /// This lane's share of S times a vector.
  [[nodiscard]] SB_DEVICE RowValues shares_of_product(const Columns& vector) const {
    RowValues shares;
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own) {
      shares[own] = share_of_dot<Shape>(rows_[own], vector, key_dim_);
    }
    return shares;
  }

  [[nodiscard]] SB_DEVICE RowValues product(const Columns& vector) const {
    return sum_over_lanes(shares_of_product(vector), kRowLanes, Shape::kLaneSpacing);
  }

  /// u, from the state before its decay.
  template <class Rule>
  [[nodiscard]] SB_DEVICE RowValues correction_for(const Token<Shape>& token) const {
    RowValues correction = token.values;
    if constexpr (Rule::kPredicts) {
      const RowValues predicted = product(token.key);
      SB_UNROLL
      for (int own = 0; own < Shape::kThreadRows; ++own) {
        correction[own] = fmaf(-token.gates.decay, predicted[own], correction[own]);
      }
    }
    SB_UNROLL
    for (float& value : correction) value *= token.gates.gain;
    return correction;
  }

  SB_DEVICE void decay(float factor) {
    for_all_chunks([&](Floats<4>& chunk) {
      SB_UNROLL
      for (float& element : chunk) element *= factor;
    });
  }

  SB_DEVICE void add(const RowValues& correction, const Columns& key) {
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own) {
      SB_UNROLL
      for (int column = 0; column < 4 * Shape::kChunks; ++column) {
        float& element = rows_[own][column / 4][column % 4];
        element = fmaf(correction[own], key[column / 4][column % 4], element);
      }
    }
  }

  /// Returns u.
  template <class Rule>
  SB_DEVICE RowValues update(const Token<Shape>& token) {
    const RowValues correction = correction_for<Rule>(token);
    decay(token.gates.decay);
    add(correction, token.key);
    return correction;
  }

 private:
  template <class Visit>
  SB_DEVICE void for_all_chunks(Visit visit) {
    SB_UNROLL
    for (auto& row : rows_) {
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
          visit(rows_[own][chunk], own * kLaneGroups * key_dim_ + chunk * kChunkColumns);
        }
      }
    }
  }

  std::array<Columns, Shape::kThreadRows> rows_;
  DType dtype_;
  int key_dim_;
  int rows_left_;
  int first_;
};

}  // namespace samebits::recurrent

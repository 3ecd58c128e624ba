// Writes a row's winners, in every form that the call asks for.
#pragma once

#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/kernel.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/reader.h"
#include "kernels/topk/refine.h"
#include "kernels/topk/window.h"

namespace samebits::topk {

/// Loads go before stores in batches, so that their latencies overlap.
inline constexpr int kWriteBatch = 4;

/// What `out` holds for each index of a row.
class Mapping {
 public:
  SB_DEVICE Mapping(const KernelArgs& args, int row) : extras_(args.extras) {
    if (extras_.offsets.data != nullptr) {
      SB_PROBE("topk.output.offsets");
      offset_ = extras_.offsets.data[row * extras_.offsets.stride];
    }
    if (extras_.page_table.data == nullptr) return;
    SB_PROBE("topk.output.pages");
    const int request = request_of(args, row);
    if (request >= 0 && request < extras_.page_table.rows) {
      pages_ = row_of(extras_.page_table, request);
    } else if (request >= 0) {
      SB_PROBE("topk.output.no_table");
      report(args, kStatusBadSlot);
    }
  }

  [[nodiscard]] SB_DEVICE int32_t operator()(int index) const {
    if (index < 0) return -1;
    auto mapped = static_cast<uint32_t>(index);  // Unsigned, so that a wild entry only wraps.
    if (extras_.page_table.data != nullptr) {
      const uint32_t page = mapped / extras_.page_size;
      const int32_t entry = page < pages_.size ? pages_.data[page * pages_.stride] : -1;
      if (entry < 0) return -1;
      mapped += static_cast<uint32_t>(entry) * extras_.page_stride - page * extras_.page_size;
    }
    return static_cast<int32_t>(mapped + offset_);
  }

 private:
  const TopkExtras& extras_;
  Vector<const int32_t> pages_ = {};
  uint32_t offset_ = 0;
};

/// A row's part of each output. Those that the call lacks are null.
template <class Bits>
struct Outputs {
  Vector<int32_t> out;
  Vector<int32_t> indices;
  Vector<Bits> values;
  Vector<int32_t> prior;

  static SB_DEVICE Outputs of(const KernelArgs& args, int row) {
    return {row_of(args.out, row), row_of(args.extras.indices, row),
            row_of(as<Bits>(args.extras.values), row),
            is_last_row(args, row) ? prior_of(args, row) : Vector<int32_t>{}};
  }

  SB_DEVICE void write(int slot, int index, int32_t mapped, Bits value) const {
    out.data[slot * out.stride] = mapped;
    if (indices.data != nullptr) indices.data[slot * indices.stride] = index;
    if (values.data != nullptr) {
      SB_PROBE("topk.output.values");
      values.data[slot * values.stride] = value;
    }
    if (prior.data != nullptr) {
      SB_PROBE("topk.output.prior");
      simt::write_relaxed(prior.data + slot * prior.stride, index);
    }
  }
};

template <class Format, class IndexAt>
SB_DEVICE void write_with_extras(const KernelArgs& args, int row_index, const Row<Format>& row,
                                 const Team& team, Slots slots, IndexAt index_at) {
  using Bits = typename Format::Bits;
  constexpr Bits kLowestFinite = Format::kSign + Format::kInfinity - 1;
  const Mapping mapping(args, row_index);
  const auto outputs = Outputs<Bits>::of(args, row_index);
  for (int base = team.thread; base < slots.count; base += kWriteBatch * team.threads) {
    int index[kWriteBatch];
    int32_t mapped[kWriteBatch];
    Bits value[kWriteBatch];
    SB_UNROLL
    for (int item = 0; item < kWriteBatch; ++item) {
      const int place = base + item * team.threads;
      index[item] = place < slots.count ? index_at(place) : -1;
      mapped[item] = mapping(index[item]);
      value[item] =
          outputs.values.data != nullptr && index[item] >= 0 ? row.at(index[item]) : kLowestFinite;
    }
    SB_UNROLL
    for (int item = 0; item < kWriteBatch; ++item) {
      const int place = base + item * team.threads;
      if (place < slots.count)
        outputs.write(slots.first + place, index[item], mapped[item], value[item]);
    }
  }
}

/// `index_at(i)` is the winner for the block's slot i, or -1.
template <class Format, class IndexAt>
SB_DEVICE void write_winners(const KernelArgs& args, int row_index, const Row<Format>& row,
                             const Team& team, Slots slots, IndexAt index_at) {
  if (args.has_extras) {
    write_with_extras(args, row_index, row, team, slots, index_at);
    return;
  }
  const auto out = row_of(args.out, row_index);
  int32_t* to = out.data + (slots.first + team.thread) * out.stride;
  SB_UNROLL_BY(1)
  for (int base = team.thread; base < slots.count; base += kWriteBatch * team.threads) {
    int index[kWriteBatch];
    SB_UNROLL
    for (int item = 0; item < kWriteBatch; ++item)
      index[item] = index_at(std::min(base + item * team.threads, slots.count - 1));
    SB_UNROLL
    for (int item = 0; item < kWriteBatch; ++item, to += team.threads * out.stride) {
      if (base + item * team.threads < slots.count) *to = index[item];
    }
  }
}

}  // namespace samebits::topk

// A token's way into a scan and out of it. Here, eight neighbouring lanes share a key or a query.
#pragma once

#include "kernels/recurrent/probes.h"
#include "kernels/recurrent/scan_tile.h"
#include "numerics/functions.h"

namespace samebits::recurrent {

template <class Shape>
using RawColumns = std::array<Pack<4>, Shape::kChunks>;

SB_DEVICE int first_column(int chunk) {
  return chunk * kChunkColumns + simt::lane() % kRowLanes * 4;
}

/// From this lane's first column on.
template <class Shape, bool kPacked>
SB_DEVICE RawColumns<Shape> fetch_columns(const uint16_t* first, int64_t stride, int key_dim) {
  RawColumns<Shape> packs = {};
  SB_UNROLL
  for (int chunk = 0; chunk < Shape::kChunks; ++chunk) {
    if (!Shape::holds(chunk, key_dim)) continue;
    packs[chunk] = Pack<4>::load<kPacked>(first + chunk * kChunkColumns * stride, stride, 4);
  }
  return packs;
}

template <class Shape>
SB_DEVICE typename Shape::Columns widened(const RawColumns<Shape>& packs, DType dtype) {
  typename Shape::Columns columns;
  with_half_format(dtype, [&](auto format) {
    SB_UNROLL
    for (int chunk = 0; chunk < Shape::kChunks; ++chunk) {
      columns[chunk] = packs[chunk].template widened<decltype(format)>();
    }
  });
  return columns;
}

template <class Rule>
SB_DEVICE bool has_z(const ScanArgs<Rule>& args) {
  return Rule::kTakesZ && args.tensors.z.data != nullptr;
}

/// From S times the query.
template <class Rule>
SB_DEVICE uint16_t output_of(const ScanArgs<Rule>& args, const typename Rule::HeadBits& head,
                             float product, float value, uint32_t z) {
  const DType dtype = args.tensors.out.dtype;
  float out = args.rule.output(head, product, value);
  if (has_z(args)) {
    SB_PROBE("mamba2.out.gated");
    out *= numerics::silu(widen(z, dtype));
  }
  return narrow_half(out, dtype);
}

}  // namespace samebits::recurrent

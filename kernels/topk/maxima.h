// The stand-alone producer of block maxima.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/simt/device.h"
#include "kernels/topk/reader.h"
#include "kernels/topk/window.h"
#include "samebits/topk_maxima.h"

namespace samebits::topk {

struct MaximaArgs {
  static constexpr int kThreads = 128;
  static constexpr int kDepth = 2;
  static constexpr int kSpan = kDepth * kThreads * kRun;  ///< Of one block.

  KernelArgs scores;
  Matrix<float> maxima;
  int blocks_per_row;
};

template <class Format>
SB_KERNEL(MaximaArgs::kThreads)
void find_maxima(SB_IN_PLACE const MaximaArgs args) {
  using Bits = typename Format::Bits;
  const Team team;
  const int row_index = simt::cluster_index() / args.blocks_per_row;
  const auto scores = row_of(as<const Bits>(args.scores.logits), row_index);
  const auto maxima = row_of(args.maxima, row_index);
  simt::await_earlier_work();
  const Row<Format> row = {scores.data, scores.stride,
                           Metadata::of(args.scores, row_index).window(args.scores).length};

  for (int begin = simt::cluster_index() % args.blocks_per_row * MaximaArgs::kSpan;
       begin < row.length; begin += args.blocks_per_row * MaximaArgs::kSpan) {
    SB_PROBE("topk.maxima");
    Reader reader(team, team.shared<std::byte>(0), MaximaArgs::kDepth, row, begin,
                  std::min(begin + MaximaArgs::kSpan, row.length));
    reader.start();
    reader.walk([&](const Chunk<Format>& chunk) {
      if (chunk.own == 0) return true;
      float maximum = -INFINITY;
      chunk.for_each_score([&](Bits bits, int item) {
        if ((chunk.own >> item & 1) != 0) maximum = higher_score(maximum, Format::widen(bits));
      });
      maxima.data[(chunk.start + chunk.run) / kRun * maxima.stride] = maximum;
      return true;
    });
  }
}

}  // namespace samebits::topk

// Which row a cluster takes. Clusters start in the order of their numbers, so giving the longest
// rows to the first leaves only short ones for the end, when the GPU is no longer full.
#pragma once

#include "kernels/simt/device.h"
#include "kernels/topk/cut.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/window.h"

namespace samebits::topk {

/// Each block ranks the lengths for itself, which needs no workspace and no second launch.
SB_OUT_OF_LINE int longest_first(const KernelArgs& args, int turn) {
  SB_PROBE("topk.row.longest_first");
  Team team;
  Histogram histogram(team);
  Stage stage = Stage::of(team, args.storage);
  simt::await_earlier_work();
  const auto rows = static_cast<int>(args.out.rows);
  const auto key_of = [](int length, int row) {
    return static_cast<uint32_t>(length / kChunk * kMaxSortedRows + row + 1);
  };
  for (int row = team.thread; row < rows; row += team.threads)
    stage.keys[row] = key_of(Metadata::of(args, row).window(args).length, row);
  stage.close(team, rows);
  simt::sync_block();

  // Keys are distinct. With room for none, the search ends at a single one.
  Search search = {{1, key_of(static_cast<int>(args.logits.columns), rows)}, turn + 1, 0};
  do {
    stage.for_each_key(team,
                       [&](uint32_t key, int /*slot*/) { histogram.add(search.bin_of(key)); });
  } while (search.narrow(histogram.cross<Scope::kBlock>(search.least)));
  histogram.set_up();
  return static_cast<int>((search.range.low - 1) % kMaxSortedRows);
}

SB_DEVICE int row_to_take(const KernelArgs& args) {
  const int turn = simt::cluster_index();
  if (args.sorts_rows) return static_cast<int>(simt::shuffle(longest_first(args, turn), 0));
  // Causal windows grow from row to row.
  return args.is_prefill() ? static_cast<int>(args.out.rows) - 1 - turn : turn;
}

}  // namespace samebits::topk

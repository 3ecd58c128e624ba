// What the blocks that share a row tell each other, through distributed shared memory.
#pragma once

#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/probes.h"
#include "kernels/topk/sources.h"
#include "kernels/topk/stage.h"
#include "kernels/topk/storage.h"

namespace samebits::topk {

/// Replaces each block's histogram with the cluster's. The next block barrier publishes it.
SB_DEVICE void sum_cluster_histograms(Scratch& scratch) {
  SB_PROBE("topk.cluster.histogram");
  const bool has_bins = simt::thread_index() < kBins / 4;
  Quad* bins = reinterpret_cast<Quad*>(scratch.histogram) + (has_bins ? simt::thread_index() : 0);
  Quad sum{};
  simt::sync_cluster();  // Every block has counted.
  SB_UNROLL
  for (int rank = 0; rank < kMaxCluster; ++rank) {
    if (!has_bins || rank >= simt::cluster_blocks()) continue;
    const Quad part = simt::load_peer(bins, rank);
    SB_UNROLL
    for (int place = 0; place < 4; ++place) sum.word[place] += part.word[place];
  }
  simt::sync_cluster();  // Every block has read.
  if (has_bins) *bins = sum;
}

/// Lane r of every warp gets the count of block r, and the lanes past the cluster get 0.
/// This is also the barrier after which the blocks' stages may be read.
SB_DEVICE uint32_t exchange_counts(int count, int turn, Scratch& scratch) {
  if (simt::cluster_blocks() == 1) {
    simt::sync_block();
    return simt::lane() == 0 ? static_cast<uint32_t>(count) : 0;
  }
  uint32_t* posted = &scratch.block_count[turn % 2];
  if (simt::thread_index() == 0) *posted = static_cast<uint32_t>(count);
  simt::sync_cluster();
  return simt::lane() < simt::cluster_blocks() ? simt::load_peer(posted, simt::lane()) : 0;
}

/// The first block appends the others' candidates to its own, which keeps them in index order.
/// `counts` comes from `exchange_counts`.
SB_DEVICE void gather_candidates(const Stage& stage, uint32_t counts) {
  SB_PROBE("topk.cluster.gather");
  int count[kMaxCluster];
  SB_UNROLL
  for (int rank = 0; rank < kMaxCluster; ++rank) {
    count[rank] = static_cast<int>(simt::shuffle(counts, rank));
  }
  const auto largest = static_cast<int>(simt::warp_max(simt::lane() > 0 ? counts : 0));
  for (int slot = simt::thread_index(); slot < largest; slot += simt::block_threads()) {
    if (slot >= simt::block_threads()) SB_PROBE("topk.cluster.gather_again");
    // All loads go first, so that their latencies overlap.
    uint32_t key[kMaxCluster] = {};
    int32_t index[kMaxCluster] = {};
    SB_UNROLL
    for (int rank = 1; rank < kMaxCluster; ++rank) {
      if (slot >= count[rank]) continue;
      key[rank] = simt::load_peer(stage.keys + slot, rank);
      index[rank] = simt::load_peer(stage.indices + slot, rank);
    }
    int first = count[0];
    SB_UNROLL
    for (int rank = 1; rank < kMaxCluster; ++rank) {
      if (slot < count[rank]) stage.put(first + slot, key[rank], index[rank]);
      first += count[rank];
    }
  }
}

}  // namespace samebits::topk

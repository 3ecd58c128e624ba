// What the blocks that share a row tell each other, through distributed shared memory.
#pragma once

#include <algorithm>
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

/// Copies the candidates of up to `kBatch` blocks, from `first_rank` on, to the slots from `first`.
/// Returns the slot after the last.
template <int kBatch>
SB_DEVICE int gather_batch(const Stage& stage, uint32_t counts, int first_rank, int first) {
  int count[kBatch];
  int largest = 0;
  int end = first;
  SB_UNROLL
  for (int peer = 0; peer < kBatch; ++peer) {
    count[peer] = static_cast<int>(simt::shuffle(counts, first_rank + peer));
    largest = std::max(largest, count[peer]);
    end += count[peer];
  }
  for (int slot = simt::thread_index(); slot < largest; slot += simt::block_threads()) {
    if (slot >= simt::block_threads()) SB_PROBE("topk.cluster.gather_again");
    // All loads go first, so that their latencies overlap.
    uint32_t key[kBatch] = {};
    int32_t index[kBatch] = {};
    SB_UNROLL
    for (int peer = 0; peer < kBatch; ++peer) {
      if (slot >= count[peer]) continue;
      key[peer] = simt::load_peer(stage.keys + slot, first_rank + peer);
      index[peer] = simt::load_peer(stage.indices + slot, first_rank + peer);
    }
    int place = first + slot;
    SB_UNROLL
    for (int peer = 0; peer < kBatch; ++peer) {
      if (slot < count[peer]) stage.put(place, key[peer], index[peer]);
      place += count[peer];
    }
  }
  return end;
}

/// The first block appends the others' candidates to its own, which keeps them in index order.
/// `counts` comes from `exchange_counts`.
SB_DEVICE void gather_candidates(const Stage& stage, uint32_t counts) {
  SB_PROBE("topk.cluster.gather");
  constexpr int kBatch = 8;
  auto staged = static_cast<int>(simt::shuffle(counts, 0));
  for (int rank = 1; rank < simt::cluster_blocks(); rank += kBatch) {
    staged = gather_batch<kBatch>(stage, counts, rank, staged);
  }
}

}  // namespace samebits::topk

// Bulk copies and signals on a GPU, from sm_90. Include `bulk.h` instead of this file. One thread
// makes each call, except where it says otherwise.
#pragma once

namespace samebits::simt {
namespace detail {

SB_DEVICE uint32_t peer_address(const void* own, int rank) {
  uint32_t address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(own)), "r"(rank));
  return address;
}

}  // namespace detail

/// A barrier must follow before any other use: the cluster's, if other blocks will use it.
SB_DEVICE void init(Signal& signal, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1; fence.mbarrier_init.release.cluster;"
               :
               : "r"(shared_address(&signal)), "r"(arrivals)
               : "memory");
}

/// Releases this thread's writes to the block. The round now also waits for `bytes` of copies.
SB_DEVICE void arrive(Signal& signal, int bytes = 0) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               :
               : "r"(shared_address(&signal)), "r"(bytes)
               : "memory");
}

/// At block `rank`'s copy of the signal. It tells another block that reads are over, and releases
/// no writes to it.
SB_DEVICE void arrive_at(Signal& own, int rank) {
  asm volatile(
      "mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(detail::peer_address(&own, rank))
      : "memory");
}

/// A whole warp waits for the end of a round, counted from 0. The round before must have ended, and
/// the next must not end meanwhile. Some warp must await each round before any arrives at the next.
SB_DEVICE void await(Signal& signal, int round) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
               "@!p bra again; }"
               :
               : "r"(shared_address(&signal)), "r"(round & 1)
               : "memory");
}

/// Between a thread's writes to shared memory and the barrier after which bulk copies or
/// `start_product` use it.
SB_DEVICE void publish_to_bulk() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// Fills the tile, with zeros past the array's ends, and counts its bytes at the signal. With
/// `blocks` above 1, it does so in each of the cluster's first that many.
SB_DEVICE void load_tile(Tile& tile, const TileMap& map, Corner corner, Signal& signal,
                         int blocks = 1) {
#define SB_LOAD(mode, mask)                                                                       \
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes" mode \
               " [%0], [%1, {%2, %3, %4}], [%5]" mask ";"                                         \
               :                                                                                  \
               : "r"(shared_address(&tile)), "l"(&map), "r"(corner.column), "r"(corner.head),     \
                 "r"(corner.token), "r"(shared_address(&signal)),                                 \
                 "h"(static_cast<uint16_t>((1 << blocks) - 1))                                    \
               : "memory")
  if (blocks > 1) {
    SB_LOAD(".multicast::cluster", ", %6");
  } else {
    SB_LOAD("", "");
  }
#undef SB_LOAD
}

SB_DEVICE void prefetch_map(const TileMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

/// Starts moving a tile into L2.
SB_DEVICE void prefetch_tile(const TileMap& map, Corner corner) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];"
               :
               : "l"(&map), "r"(corner.column), "r"(corner.head), "r"(corner.token));
}

/// Writes the part of the tile that lies within the array, and returns once the tile has been read.
SB_DEVICE void store_tile(const Tile& tile, const TileMap& map, Corner corner) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
               "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
               :
               : "l"(&map), "r"(corner.column), "r"(corner.head), "r"(corner.token),
                 "r"(shared_address(&tile))
               : "memory");
}

/// Copies `bytes`, a multiple of 16, to the same place in block `rank`, and counts them at that
/// block's signal. They must stay as they are until then.
SB_DEVICE void send(void* own, int bytes, Signal& own_signal, int rank) {
  asm volatile("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes"
               " [%0], [%1], %2, [%3];"
               :
               : "r"(detail::peer_address(own, rank)), "r"(shared_address(own)), "r"(bytes),
                 "r"(detail::peer_address(&own_signal, rank))
               : "memory");
}

/// Writes a quad to block `rank`'s copy of `own`, and counts it at that block's signal.
SB_DEVICE void post(Words<4>* own, Words<4> quad, Signal& own_signal, int rank) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
               " [%0], {%1, %2, %3, %4}, [%5];"
               :
               : "r"(detail::peer_address(own, rank)), "r"(quad.word[0]), "r"(quad.word[1]),
                 "r"(quad.word[2]), "r"(quad.word[3]), "r"(detail::peer_address(&own_signal, rank))
               : "memory");
}

}  // namespace samebits::simt

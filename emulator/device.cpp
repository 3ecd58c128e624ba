// The primitives that need the scheduler. Each runs on the calling thread's fiber.
#include "kernels/simt/device.h"

#include <algorithm>

#include "emulator/cluster.h"
#include "emulator/sanitizers.h"

namespace samebits {
namespace {

using emulator::Cluster;
using emulator::Wait;
namespace sanitizers = emulator::sanitizers;

emulator::Warp& own_warp() { return *Cluster::thread().warp; }
emulator::Block& own_block() { return *own_warp().block; }
int own_lane() { return Cluster::thread().index & (emulator::kLanes - 1); }

}  // namespace

emulator::Turn emulator::wait_for(Wait wait) {
  Thread& thread = Cluster::thread();
  thread.wait = wait;
  return {&thread.fiber, &Cluster::current().next_fiber()};
}

void emulator::fault(const char* what) { Cluster::current().fail(what); }

const void* emulator::peer_address(const void* own, int rank) {
  const Cluster& cluster = Cluster::current();
  if (rank < 0 || rank >= cluster.grid().cluster_blocks) fault("no such block in the cluster");
  const Block& peer = cluster.block(rank);
  if (&peer != &own_block() && cluster.round() == 0) {
    fault("use of a block's shared memory before a cluster barrier shows that it has started");
  }
  if (peer.live_threads == 0) fault("use of the shared memory of a block that has exited");
  return peer.shared.data() + (static_cast<const std::byte*>(own) - own_block().shared.data());
}

emulator::Turn emulator::offer(Wait collective, uint32_t value) {
  own_warp().offered[own_lane()] = value;
  return wait_for(collective);
}

uint32_t emulator::result_at(int lane) {
  return own_warp().results[static_cast<unsigned>(lane) % kLanes];
}

emulator::Turn emulator::enter_barrier(Wait barrier) {
  void*& token = Cluster::thread().barrier_token;
  if (barrier == Wait::kBlockBarrier) {
    ++own_block().arrived;
    token = own_block().barrier.of(own_block().round);
  } else if (barrier == Wait::kGroupBarrier) {
    Group& group = own_block().groups[Cluster::thread().index / simt::kGroupThreads];
    ++group.arrived;
    token = group.barrier.of(group.round);
  } else {
    token = own_warp().barrier.of(own_warp().round);
  }
  sanitizers::release(token);
  return wait_for(barrier);
}

void emulator::leave_barrier() { sanitizers::acquire(Cluster::thread().barrier_token); }

emulator::Turn emulator::offer(Exchanged values) {
  // The two sides take turns, since a lane may offer again before its partner has read.
  own_warp().exchanged[own_warp().exchanges % 2][own_lane()] = values;
  return wait_for(Wait::kExchange);
}

emulator::Turn emulator::offer(WarpWork work, void* operands) {
  own_warp().work = work;
  own_warp().operands[own_lane()] = operands;
  return wait_for(Wait::kWork);
}

emulator::Exchanged emulator::exchanged_with(int mask) {
  return own_warp().exchanged[(own_warp().exchanges + 1) % 2][(own_lane() ^ mask) % kLanes];
}

void emulator::queue(SmallCopy copy) {
  copy.group = Cluster::thread().copy_groups;
  Cluster::current().small_copies().push_back(copy);
}

std::span<const emulator::SmallCopy> emulator::take_copies(int spared) {
  Thread& thread = Cluster::thread();
  const auto open = std::span(Cluster::current().small_copies()).subspan(thread.copies_done);
  const auto due = static_cast<size_t>(std::ranges::count_if(
      open, [&](const SmallCopy& copy) { return copy.group < thread.copy_groups - spared; }));
  thread.copies_done += due;
  return open.first(due);
}

namespace simt {

void commit_copies() { ++Cluster::thread().copy_groups; }

int thread_index() { return Cluster::thread().index; }
int block_threads() { return Cluster::current().grid().threads; }
int cluster_index() { return Cluster::current().index(); }
int cluster_rank() { return own_block().rank; }
int cluster_blocks() { return Cluster::current().grid().cluster_blocks; }
std::byte* shared_memory() { return own_block().shared.data(); }

/// Earlier work may not have written it yet, so a warp may see garbage, or a value that is just
/// off.
int32_t peek(const int32_t* address) {
  const int32_t value = *address;
  if (Cluster::thread().has_awaited || !Cluster::current().grid().starts_early) return value;
  const uint32_t turn = cluster_index() + warp();
  if (turn % 4 == 1) return static_cast<int32_t>(turn * 0x9E3779B9U);
  // A near miss makes a kernel load what another block writes, and then discard it.
  if (turn % 4 != 3 || emulator::sanitizers::kFindsRaces) return value;
  // Each mix of right and wrong values comes up, so that no check of a guess hides behind another.
  const uint32_t is_off = (turn / 4 + 4) >> Cluster::thread().peeks++ % 8 & 1;
  return static_cast<int32_t>(static_cast<uint32_t>(value) - is_off);
}

void await_earlier_work() { Cluster::thread().has_awaited = true; }

void cluster_arrive() {
  emulator::Thread& thread = Cluster::thread();
  if (thread.owes_cluster_wait) emulator::fault("two arrivals at the cluster barrier with no wait");
  thread.owes_cluster_wait = true;
  sanitizers::release(Cluster::current().barrier().of(thread.cluster_arrivals++));
  Cluster::current().count_arrival();
}

void cluster_wait() {
  emulator::Thread& thread = Cluster::thread();
  if (!thread.owes_cluster_wait) emulator::fault("a wait at the cluster barrier with no arrival");
  thread.owes_cluster_wait = false;
  if (Cluster::current().round() < thread.cluster_arrivals) wait_for(Wait::kClusterBarrier).pass();
  sanitizers::acquire(Cluster::current().barrier().of(thread.cluster_arrivals - 1));
}

}  // namespace simt
}  // namespace samebits

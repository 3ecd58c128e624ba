#include "emulator/cluster.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "emulator/region.h"

namespace samebits::emulator {
namespace {

constexpr size_t kStackBytes = 128 << 10;
constexpr size_t kMaxSharedBytes = 256 << 10;
constexpr size_t kMaxThreads = 16 << 10;

/// Regions outlive launches, because mapping thousands of them costs more than most kernels do.
template <size_t kBytes>
std::span<std::byte> pooled(size_t index) {
  static std::deque<Region> pool;
  while (pool.size() <= index) pool.emplace_back(kBytes);
  return pool[index].reuse();
}

std::span<std::byte> stack_of(size_t thread) {
  // Stack tops at one page offset would all compete for the same cache sets.
  return pooled<kStackBytes>(thread).first(kStackBytes - thread % 61 * 192);
}

/// The memory ends at the region's gap, so an overrun faults in every build.
std::span<std::byte> garbage_shared_memory(size_t block, size_t bytes, uint64_t noise) {
  const auto memory = pooled<kMaxSharedBytes>(block).last((bytes + 15) / 16 * 16);
  for (uint64_t& word : std::span(reinterpret_cast<uint64_t*>(memory.data()), memory.size() / 8)) {
    word = noise += 0x9E3779B97F4A7C15;
  }
  return memory;
}

}  // namespace

Cluster::Cluster(const simt::Grid& grid, int index, const simt::KernelCall& call, void* done,
                 std::mt19937_64& random)
    : grid_(grid),
      index_(index),
      call_(call),
      done_(done),
      random_(random),
      blocks_(grid.cluster_blocks),
      warps_(blocks_.size() * grid.threads / kLanes),
      threads_(warps_.size() * kLanes),
      live_threads_(static_cast<int>(threads_.size())) {
  for (size_t rank = 0; rank < blocks_.size(); ++rank) {
    blocks_[rank].rank = static_cast<int>(rank);
    blocks_[rank].shared = garbage_shared_memory(rank, grid.shared_bytes, random());
    blocks_[rank].live_threads = grid.threads;
  }
  for (size_t warp = 0; warp < warps_.size(); ++warp) {
    warps_[warp].block = &blocks_[warp * kLanes / grid.threads];
    warps_[warp].lanes = &threads_[warp * kLanes];
    ready_.push_back(&warps_[warp]);
  }
  for (size_t thread = 0; thread < threads_.size(); ++thread) {
    threads_[thread].warp = &warps_[thread / kLanes];
    threads_[thread].index = static_cast<int>(thread % grid.threads);
    threads_[thread].fiber.prepare(stack_of(thread), run_thread);
  }
}

void Cluster::run_thread() {
  Cluster& cluster = current();
  cluster.small_copies().clear();
  cluster.call_.invoke(cluster.call_.kernel, cluster.call_.args);
  Thread& self = thread();
  if (cluster.grid_.starts_early && !self.has_awaited) {
    cluster.fail("the kernel starts early, and a thread never awaited earlier work");
  }
  if (self.products_done < self.products_started) cluster.fail("a thread never awaited a product");
  if (self.copies_done < cluster.small_copies().size())
    cluster.fail("a thread never awaited a copy");
  self.wait = Wait::kExited;
  --self.warp->block->live_threads;
  // The cluster barrier does not wait for threads that have exited.
  --cluster.live_threads_;
  if (self.cluster_arrivals > cluster.round_) --cluster.arrived_;
  sanitizers::release(cluster.done_);
  self.fiber.leave_for(cluster.next_fiber());
}

std::span<TileProduct> Cluster::products() const {
  // Outside the threads, which every launch has to clear.
  static std::array<std::array<TileProduct, 8>, kMaxThreads> rings;
  return rings[&thread() - threads_.data()];
}

std::vector<SmallCopy>& Cluster::small_copies() const {
  static std::array<std::vector<SmallCopy>, kMaxThreads> lists;
  return lists[&thread() - threads_.data()];
}

void Cluster::fail(const char* what) {
  fault_ = what;
  thread().fiber.leave_for(scheduler_);
}

const char* Cluster::run() {
  running = this;
  while (fault_ == nullptr && live_threads_ > 0 && !(ready_.empty() && copies_.empty())) {
    if (!copies_.empty() && (ready_.empty() || random_() % 16 == 0)) {
      land_a_copy();
    } else {
      std::swap(ready_[random_() % ready_.size()], ready_.back());
      Warp& warp = *ready_.back();
      ready_.pop_back();
      advance(warp);
    }
    wake_signalled();
  }
  running = nullptr;
  if (fault_ == nullptr && live_threads_ > 0) {
    return "deadlock: every thread waits at a barrier that others will not reach";
  }
  return fault_ == nullptr && !copies_.empty() ? "the cluster exited with a copy in flight"
                                               : fault_;
}

void Cluster::land_a_copy() {
  std::swap(copies_[random_() % copies_.size()], copies_.back());
  copies_.back()();
  copies_.pop_back();
}

void Cluster::wake_signalled() {
  std::erase_if(at_signals_, [&](Warp* warp) {
    if (!has_ended(*warp->signal, warp->signal_round)) return false;
    wake({warp, 1}, Wait::kSignal);
    return true;
  });
}

/// Runs a warp up to a barrier. At a collective it only sometimes gives way, because a warp that
/// races far ahead is the likeliest to expose a missing barrier.
void Cluster::advance(Warp& warp) {
  for (run_lanes(warp); fault_ == nullptr && warp.wait >= Wait::kWarpBarrier; run_lanes(warp)) {
    complete_collective(warp);
    if (random_() % 32 == 0) {
      ready_.push_back(&warp);
      break;
    }
  }
  if (warp.wait == Wait::kSignal) at_signals_.push_back(&warp);
  open_barriers(warp);
}

/// Each lane hands on to the next. Going through the scheduler would double the switches, and
/// spoil the processor's guess of where each returns to.
Fiber& Cluster::next_fiber() {
  while (turn_.step < kLanes) {
    Thread& lane = turn_.lanes[turn_.step++ ^ turn_.order];
    if (lane.wait == Wait::kExited) continue;
    turn_.lanes[(turn_.step + 1) % kLanes ^ turn_.order].fiber.prefetch();
    running_thread = &lane;
    return lane.fiber;
  }
  return scheduler_;
}

void Cluster::run_lanes(Warp& warp) {
  turn_ = {warp.lanes, static_cast<int>(random_() % kLanes)};
  if (Fiber& first = next_fiber(); &first != &scheduler_) scheduler_.switch_to(first);
  int live_lanes = 0;
  warp.wait = Wait::kExited;
  for (const Thread& lane : std::span(warp.lanes, kLanes)) {
    if (lane.wait == Wait::kExited || fault_ != nullptr) continue;
    if (live_lanes++ > 0 && lane.wait != warp.wait) {
      fault_ = "divergent warp: its lanes wait at different barriers or collectives";
    }
    warp.wait = lane.wait;
  }
  if (fault_ == nullptr && warp.wait >= Wait::kWarpBarrier && live_lanes < kLanes) {
    fault_ = "divergent warp: a collective waits for a lane that has exited";
  }
}

void Cluster::complete_collective(Warp& warp) {
  switch (warp.wait) {
    case Wait::kShuffle: warp.results = warp.offered; break;
    case Wait::kExchange: ++warp.exchanges; break;
    case Wait::kPrefixSum:
      std::partial_sum(warp.offered.begin(), warp.offered.end(), warp.results.begin());
      break;
    case Wait::kSum: warp.results[0] = std::reduce(warp.offered.begin(), warp.offered.end()); break;
    case Wait::kMin: warp.results[0] = std::ranges::min(warp.offered); break;
    case Wait::kMax: warp.results[0] = std::ranges::max(warp.offered); break;
    case Wait::kWork: warp.work(warp.operands); break;
    default: ++warp.round;
  }
  warp.wait = Wait::kNothing;
}

void Cluster::open_barriers(Warp& warp) {
  Block& block = *warp.block;
  const size_t count = warps_.size() / blocks_.size();
  const auto own_warps = std::span(warps_).subspan(block.rank * count, count);
  if (block.arrived > 0 && block.arrived == block.live_threads) {
    block.arrived = 0;
    ++block.round;
    wake(own_warps, Wait::kBlockBarrier);
  }
  const size_t number = warp.lanes->index / simt::kGroupThreads;
  if (Group& group = block.groups[number]; group.arrived == simt::kGroupThreads) {
    group.arrived = 0;
    ++group.round;
    wake(own_warps.subspan(number * simt::kGroupWarps, simt::kGroupWarps), Wait::kGroupBarrier);
  }
  if (arrived_ > 0 && arrived_ == live_threads_) {
    arrived_ = 0;
    ++round_;
    wake(warps_, Wait::kClusterBarrier);
  }
}

void Cluster::wake(std::span<Warp> warps, Wait wait) {
  for (Warp& warp : warps) {
    if (warp.wait != wait) continue;
    warp.wait = Wait::kNothing;
    ready_.push_back(&warp);
  }
}

}  // namespace samebits::emulator

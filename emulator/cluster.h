// One cluster in flight: its threads, what each waits for, and the scheduler that runs them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <span>
#include <vector>

#include "emulator/fiber.h"
#include "kernels/simt/bulk.h"
#include "kernels/simt/launch.h"
#include "kernels/simt/matrix.h"

namespace samebits::emulator {

inline constexpr int kLanes = 32;

/// ThreadSanitizer's handle on a barrier. Rounds alternate between two tokens, so that a thread
/// which leaves one round late does not acquire what an early one released into the next.
struct BarrierTokens {
  std::array<uint64_t, 2> tokens{};
  void* of(int round) { return &tokens[round % 2]; }
};

struct Thread;

struct Group {
  int arrived = 0;
  int round = 0;
  BarrierTokens barrier;
};

struct Block {
  int rank = 0;
  std::span<std::byte> shared;
  int live_threads = 0;
  int arrived = 0;
  int round = 0;
  BarrierTokens barrier;
  std::array<Group, simt::kMaxWarps / simt::kGroupWarps> groups;
};

struct Warp {
  Block* block = nullptr;
  Thread* lanes = nullptr;
  Wait wait = Wait::kNothing;
  int round = 0;
  BarrierTokens barrier;
  std::array<uint32_t, kLanes> offered{};
  std::array<uint32_t, kLanes> results{};
  std::array<std::array<Exchanged, kLanes>, 2> exchanged{};
  int exchanges = 0;
  WarpWork work = nullptr;
  LaneOperands operands{};
  const simt::Signal* signal = nullptr;
  int signal_round = 0;
};

struct Thread {
  Fiber fiber;
  Warp* warp = nullptr;
  int index = 0;
  Wait wait = Wait::kNothing;
  int cluster_arrivals = 0;
  int peeks = 0;
  bool owes_cluster_wait = false;
  bool has_awaited = false;
  void* barrier_token = nullptr;
  int products_started = 0;
  int products_done = 0;
  int copy_groups = 0;
  size_t copies_done = 0;
};

/// By its parity alone, as on a GPU.
bool has_ended(const simt::Signal& signal, int round);

class Cluster {
 public:
  /// `done` is released by each thread as it exits.
  Cluster(const simt::Grid& grid, int index, const simt::KernelCall& call, void* done,
          std::mt19937_64& random);

  /// Runs every thread to its end. Returns what went wrong, or null.
  const char* run();

  // For the primitives, which run on the thread's fiber.
  static Cluster& current() { return *running; }
  static Thread& thread() { return *running_thread; }
  [[nodiscard]] const simt::Grid& grid() const { return grid_; }
  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] const Block& block(int rank) const { return blocks_[rank]; }
  [[nodiscard]] int round() const { return round_; }
  BarrierTokens& barrier() { return barrier_; }
  void count_arrival() { ++arrived_; }
  /// The running thread's ring of products in flight.
  [[nodiscard]] std::span<TileProduct> products() const;
  /// The running thread's own copies. The first `copies_done` of them are over.
  [[nodiscard]] std::vector<SmallCopy>& small_copies() const;
  void defer(std::function<void()> copy) { copies_.push_back(std::move(copy)); }
  Fiber& next_fiber();
  [[noreturn]] void fail(const char* what);

 private:
  static void run_thread();
  void advance(Warp& warp);
  void run_lanes(Warp& warp);
  static void complete_collective(Warp& warp);
  void open_barriers(Warp& warp);
  void land_a_copy();
  void wake_signalled();
  void wake(std::span<Warp> warps, Wait wait);

  static inline Cluster* running = nullptr;
  static inline Thread* running_thread = nullptr;

  const simt::Grid& grid_;
  int index_;
  const simt::KernelCall& call_;
  void* done_;
  std::mt19937_64& random_;

  std::vector<Block> blocks_;
  std::vector<Warp> warps_;
  std::vector<Thread> threads_;
  std::vector<Warp*> ready_;
  std::vector<Warp*> at_signals_;
  std::vector<std::function<void()>> copies_;
  const char* fault_ = nullptr;
  Fiber scheduler_;
  /// How far the running warp's lanes have got.
  struct {
    Thread* lanes = nullptr;
    int order = 0;
    int step = 0;
  } turn_;

  int live_threads_;
  int arrived_ = 0;
  int round_ = 0;
  BarrierTokens barrier_;
};

}  // namespace samebits::emulator

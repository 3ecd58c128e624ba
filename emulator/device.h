// The device primitives on the emulator. `kernels/simt/cuda_device.h` documents them.
//
// Whatever touches a kernel's own data is inline here, so that sanitizers see it. The scheduler
// behind the declarations is hidden from ThreadSanitizer.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "emulator/fiber.h"
#include "emulator/sanitizers.h"
#include "numerics/portable.h"

#define SB_DEVICE inline
#define SB_OUT_OF_LINE inline
#define SB_INLINE [[gnu::always_inline]] inline
#define SB_KERNEL(max_threads)

#define SB_SHARING_KERNEL(max_threads, blocks)
#define SB_IN_PLACE
#define SB_HAS_GROUP_PRODUCTS true
#define SB_HAS_CLUSTERS true
#define SB_UNROLL
#define SB_UNROLL_BY(count)

namespace samebits::emulator {

/// Abandons the launch, which then returns `what` as a device error.
[[noreturn]] void fault(const char* what);
const void* peer_address(const void* own, int rank);

/// Why a thread is not running. The lanes of a warp that have not exited must agree on it.
enum class Wait : uint8_t {
  kNothing,
  kExited,
  kBlockBarrier,
  kGroupBarrier,
  kClusterBarrier,
  kSignal,
  // Warp collectives, from here on.
  kWarpBarrier,
  kShuffle,
  kExchange,
  kPrefixSum,
  kSum,
  kMin,
  kMax,
  kWork,
};

/// A primitive that waits comes in two halves, so that the switch between them is inline in the
/// kernel. The first half says where to.
struct Turn {
  Fiber* own;
  Fiber* next;

  SB_INLINE void pass() const { own->switch_to(*next); }
};

Turn wait_for(Wait wait);
Turn offer(Wait collective, uint32_t value);
uint32_t result_at(int lane);
SB_INLINE uint32_t collective(Wait kind, uint32_t value, int lane = 0) {
  offer(kind, value).pass();
  return result_at(lane);
}

Turn enter_barrier(Wait barrier);
void leave_barrier();
SB_INLINE void pass_barrier(Wait barrier) {
  enter_barrier(barrier).pass();
  leave_barrier();
}

inline constexpr size_t kMaxExchanged = 4;
using Exchanged = std::array<float, kMaxExchanged>;
/// A shuffle of several values for the price of one switch between fibers.
Turn offer(Exchanged values);
Exchanged exchanged_with(int mask);

using LaneOperands = std::array<void*, 32>;
using WarpWork = void (*)(const LaneOperands&);
/// The work runs once, when every lane has offered its operands.
Turn offer(WarpWork work, void* operands);

struct SmallCopy {
  void* to = nullptr;
  const void* from = nullptr;
  int bytes = 0;
  int group = 0;
};
void queue(SmallCopy copy);
/// The running thread's copies, but for its last `spared` groups. They are then off its list.
std::span<const SmallCopy> take_copies(int spared);

inline void require_aligned(const void* address, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(address) % bytes != 0) fault("misaligned address");
}

}  // namespace samebits::emulator

namespace samebits::simt {

template <int kCount>
struct Words;

// A thread's identity never changes under it, whatever runs in between.
[[gnu::const]] int thread_index();
[[gnu::const]] int block_threads();
[[gnu::const]] int cluster_index();
[[gnu::const]] int cluster_rank();
[[gnu::const]] int cluster_blocks();
[[gnu::const]] std::byte* shared_memory();
inline std::byte* held_shared_memory() { return shared_memory(); }

SB_INLINE void sync_block() { emulator::pass_barrier(emulator::Wait::kBlockBarrier); }
SB_INLINE void sync_group() { emulator::pass_barrier(emulator::Wait::kGroupBarrier); }
SB_INLINE void sync_warp() { emulator::pass_barrier(emulator::Wait::kWarpBarrier); }
void cluster_arrive();
inline void cluster_arrive_relaxed() { cluster_arrive(); }
void cluster_wait();

SB_INLINE uint32_t shuffle(uint32_t value, int lane) {
  return emulator::collective(emulator::Wait::kShuffle, value, lane);
}
template <size_t kCount>
SB_INLINE std::array<float, kCount> shuffle_xor(std::array<float, kCount> values, int mask) {
  static_assert(kCount <= emulator::kMaxExchanged);
  emulator::Exchanged all{};
  std::memcpy(all.data(), values.data(), sizeof(values));
  emulator::offer(all).pass();
  all = emulator::exchanged_with(mask);
  std::memcpy(values.data(), all.data(), sizeof(values));
  return values;
}
SB_INLINE uint32_t warp_prefix_sum(uint32_t value) {
  return emulator::collective(emulator::Wait::kPrefixSum, value, thread_index());
}
SB_INLINE uint32_t warp_sum(uint32_t value) {
  return emulator::collective(emulator::Wait::kSum, value);
}
SB_INLINE uint32_t warp_min(uint32_t value) {
  return emulator::collective(emulator::Wait::kMin, value);
}
SB_INLINE uint32_t warp_max(uint32_t value) {
  return emulator::collective(emulator::Wait::kMax, value);
}
SB_INLINE uint32_t ballot(bool vote) { return warp_sum(vote ? 1U << thread_index() % 32 : 0); }

inline void atomic_increment(uint32_t* counter) {
  std::atomic_ref(*counter).fetch_add(1, std::memory_order_relaxed);
}
inline void atomic_or(uint32_t* word, uint32_t bits) {
  std::atomic_ref(*word).fetch_or(bits, std::memory_order_relaxed);
}
inline int32_t read_relaxed(const int32_t* address) {
  return std::atomic_ref(*const_cast<int32_t*>(address)).load(std::memory_order_relaxed);
}
inline void write_relaxed(int32_t* address, int32_t value) {
  std::atomic_ref(*address).store(value, std::memory_order_relaxed);
}

template <int kCount>
Words<kCount> read_words(const void* address) {
  emulator::require_aligned(address, sizeof(Words<kCount>));
  Words<kCount> words;
  std::memcpy(&words, address, sizeof(words));
  return words;
}

template <int kCount>
void write_words(void* address, Words<kCount> words) {
  emulator::require_aligned(address, sizeof(words));
  std::memcpy(address, &words, sizeof(words));
}

/// The copy spoils its destination at once, and happens only when the thread waits for it.
template <int kBytes>
void copy_if(bool condition, void* to, const void* from) {
  if (!condition) return;
  emulator::require_aligned(to, kBytes);
  emulator::require_aligned(from, kBytes);
  if constexpr (emulator::sanitizers::kFindsRaces) {
    std::memcpy(to, from, kBytes);  // ThreadSanitizer would report races on the queue itself.
  } else {
    std::memset(to, 0xFF, kBytes);
    emulator::queue({to, from, kBytes});
  }
}
void commit_copies();
inline void await_copies(int spared) {
  for (const auto& copy : emulator::take_copies(spared))
    std::memcpy(copy.to, copy.from, copy.bytes);
}

inline int32_t read_now(const int32_t* address) { return *address; }
int32_t peek(const int32_t* address);
void await_earlier_work();
inline void begin_beside(bool follows) {
  if (!follows) await_earlier_work();
}
inline void end_beside(bool follows) {
  if (follows) await_earlier_work();
}

/// Touches the byte, so that a wild address shows. It takes no value, and so cannot race.
__attribute__((no_sanitize("thread"))) inline void prefetch(const void* address) {
  static_cast<void>(*static_cast<const volatile std::byte*>(address));
}

template <class T>
void settle(T*& /*address*/) {}
inline int opaque(int value) { return value; }
inline float select(bool condition, float if_true, float if_false) {
  return condition ? if_true : if_false;
}
inline int popcount(uint32_t bits) { return std::popcount(bits); }
inline int bit_width(uint32_t bits) { return 32 - std::countl_zero(bits); }
inline int lowest_bit(uint32_t bits) { return std::countr_zero(bits); }

template <class Format>
uint32_t pair_exceeds(uint32_t pair, uint32_t bounds) {
  const auto half = [&](int shift) {
    const auto widen = [&](uint32_t word) {
      return Format::widen(static_cast<uint16_t>(word >> shift));
    };
    return widen(pair) <= widen(bounds) ? 0 : 0xFFFFU << shift;
  };
  return half(0) | half(16);
}

}  // namespace samebits::simt

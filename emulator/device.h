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

#include "numerics/portable.h"

#define SB_DEVICE inline
#define SB_KERNEL(max_threads)
#define SB_SHARING_KERNEL(max_threads, blocks)
#define SB_IN_PLACE
#define SB_UNROLL
#define SB_UNROLL_BY(count)

namespace samebits::emulator {

/// Abandons the launch, which then returns `what` as a device error.
[[noreturn]] void fault(const char* what);
const void* peer_address(const void* own, int rank);

inline constexpr size_t kMaxExchanged = 4;
using Exchanged = std::array<float, kMaxExchanged>;
/// A shuffle of several values for the price of one switch between fibers.
Exchanged exchange(Exchanged values, int mask);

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

void sync_block();
void sync_warp();
void cluster_arrive();
void cluster_wait();

uint32_t shuffle(uint32_t value, int lane);
uint32_t shuffle_up(uint32_t value, int distance);
template <size_t kCount>
std::array<float, kCount> shuffle_xor(std::array<float, kCount> values, int mask) {
  static_assert(kCount <= emulator::kMaxExchanged);
  emulator::Exchanged all{};
  std::memcpy(all.data(), values.data(), sizeof(values));
  all = emulator::exchange(all, mask);
  std::memcpy(values.data(), all.data(), sizeof(values));
  return values;
}
uint32_t ballot(bool vote);
uint32_t warp_sum(uint32_t value);
uint32_t warp_min(uint32_t value);
uint32_t warp_max(uint32_t value);

template <class T>
T load_peer(const T* own, int rank) {
  return *static_cast<const T*>(emulator::peer_address(own, rank));
}

inline void atomic_increment(uint32_t* counter) {
  std::atomic_ref(*counter).fetch_add(1, std::memory_order_relaxed);
}
inline void atomic_or(uint32_t* word, uint32_t bits) {
  std::atomic_ref(*word).fetch_or(bits, std::memory_order_relaxed);
}

template <int kCount>
Words<kCount> read_words(const void* address) {
  emulator::require_aligned(address, sizeof(Words<kCount>));
  Words<kCount> words;
  std::memcpy(&words, address, sizeof(words));
  return words;
}

template <int kCount>
Words<kCount> load_words(const void* address) {
  return read_words<kCount>(address);
}

template <int kCount>
void write_words(void* address, Words<kCount> words) {
  emulator::require_aligned(address, sizeof(words));
  std::memcpy(address, &words, sizeof(words));
}

inline int32_t read_now(const int32_t* address) { return *address; }
int32_t peek(const int32_t* address);
void await_earlier_work();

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

inline uint32_t canonical_bits(float value) {
  return std::isnan(value) ? 0x7FFFFFFF : numerics::bits_of(value + 0.0F);
}

}  // namespace samebits::simt

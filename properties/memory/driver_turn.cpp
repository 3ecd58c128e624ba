#include "properties/memory/driver_turn.h"

#include <immintrin.h>
#include <atomic>
#include <cstdlib>
#include <thread>

namespace samebits::harness {
namespace {

constexpr int kSpinsBeforeYield = 1 << 12;

alignas(128) std::atomic<bool> is_taken = false;
thread_local bool is_ours = false;

}  // namespace

int experiment(int bit) {
  static const int x = getenv("SBX") ? atoi(getenv("SBX")) : 0;
  return x & bit;
}

DriverTurn::DriverTurn(bool is_needed) : is_held_(is_needed && !is_ours && experiment(1)) {
  if (!is_held_) return;
  while (is_taken.exchange(true, std::memory_order_acquire)) {
    for (int spins = 0; is_taken.load(std::memory_order_relaxed); ++spins) {
      if (spins > kSpinsBeforeYield) std::this_thread::yield();
      _mm_pause();
    }
  }
  is_ours = true;
}

DriverTurn::~DriverTurn() {
  if (!is_held_) return;
  is_ours = false;
  is_taken.store(false, std::memory_order_release);
}

}  // namespace samebits::harness

// Tells AddressSanitizer and ThreadSanitizer about fibers. Without them, each call is empty.
#pragma once

#include <cstddef>

#ifdef SAMEBITS_ASAN
#include <sanitizer/asan_interface.h>
#endif
#ifdef SAMEBITS_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace samebits::emulator::sanitizers {

/// What a sanitizer needs in order to follow a switch to a fiber.
struct Identity {
  const void* stack = nullptr;
  size_t stack_bytes = 0;
  void* tsan_fiber = nullptr;
};

#ifdef SAMEBITS_TSAN
inline constexpr bool kFindsRaces = true;
inline void* current_fiber() { return __tsan_get_current_fiber(); }
inline void* create_fiber() { return __tsan_create_fiber(0); }
inline void destroy_fiber(void* fiber) { __tsan_destroy_fiber(fiber); }
inline void release(void* token) { __tsan_release(token); }
inline void acquire(void* token) { __tsan_acquire(token); }
#else
inline constexpr bool kFindsRaces = false;
inline void* current_fiber() { return nullptr; }
inline void* create_fiber() { return nullptr; }
inline void destroy_fiber(void* /*fiber*/) {}
inline void release(void* /*token*/) {}
inline void acquire(void* /*token*/) {}
#endif

/// `fake_stack` is null when the fiber that leaves will never run again.
inline void before_switch([[maybe_unused]] void** fake_stack, [[maybe_unused]] const Identity& to) {
#ifdef SAMEBITS_ASAN
  __sanitizer_start_switch_fiber(fake_stack, to.stack, to.stack_bytes);
#endif
#ifdef SAMEBITS_TSAN
  // A switch orders nothing: on a GPU the two threads would run side by side.
  __tsan_switch_to_fiber(to.tsan_fiber, __tsan_switch_to_fiber_no_sync);
#endif
}

inline void after_switch([[maybe_unused]] void* fake_stack, [[maybe_unused]] Identity& from) {
#ifdef SAMEBITS_ASAN
  __sanitizer_finish_switch_fiber(fake_stack, &from.stack, &from.stack_bytes);
#endif
}

/// Clears what an abandoned fiber's frames left marked on its stack.
inline void unpoison([[maybe_unused]] const void* memory, [[maybe_unused]] size_t bytes) {
#ifdef SAMEBITS_ASAN
  __asan_unpoison_memory_region(memory, bytes);
#endif
}

}  // namespace samebits::emulator::sanitizers

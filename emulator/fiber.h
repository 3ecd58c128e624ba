#pragma once

#include <cstddef>
#include <span>

#include "emulator/sanitizers.h"

namespace samebits::emulator {

#if defined(__x86_64__) && !defined(SAMEBITS_ASAN) && !defined(SAMEBITS_TSAN)
#define SAMEBITS_INLINE_FIBERS

/// A stack that can be switched to. One that was never prepared stands for the thread's own.
///
/// The switch is inline. Inside a call, it would make the processor guess each lane's return wrong.
class Fiber {
 public:
  /// `body` runs at the first switch to it, and ends by calling `leave_for`.
  void prepare(std::span<std::byte> stack, void (*body)()) {
    auto** return_address = reinterpret_cast<void**>(stack.data() + stack.size()) - 1;
    *return_address = nullptr;
    saved_ = {reinterpret_cast<void*>(body), static_cast<void*>(return_address), nullptr};
  }

  /// From this fiber, which is the one running.
  [[gnu::always_inline]] void switch_to(Fiber& next) {
    Registers* from = &saved_;
    Registers* to = &next.saved_;
    asm volatile("lea 1f(%%rip), %%rax; mov %%rax, (%0); mov %%rsp, 8(%0); mov %%rbp, 16(%0);"
                 "mov 16(%1), %%rbp; mov 8(%1), %%rsp; jmp *(%1); 1:"
                 : "+D"(from), "+S"(to)
                 :
                 : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
                   "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
                   "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
#ifdef __AVX512F__
                   "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24",
                   "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2",
                   "k3", "k4", "k5", "k6", "k7",
#endif
                   "memory", "cc");
  }

  [[noreturn]] void leave_for(Fiber& next) {
    switch_to(next);
    __builtin_trap();
  }

  /// A block's stacks do not fit in the cache.
  void prefetch() const {
    for (ptrdiff_t line = 0; line < 4; ++line)
      __builtin_prefetch(static_cast<char*>(saved_.stack) + 64 * line - 16);
  }

 private:
  struct Registers {
    void* instruction;
    void* stack;
    void* frame;
  } saved_{};
};

#else

/// The same on Boost.Context's bare switch, for other processors and for sanitizers. Boost's fiber
/// class unwinds a stack when it is dropped and tells sanitizers nothing, while a faulted launch
/// must drop thousands of stacks as they are.
class Fiber {
 public:
  Fiber();
  ~Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  void prepare(std::span<std::byte> stack, void (*body)());
  void switch_to(Fiber& next);
  [[noreturn]] void leave_for(Fiber& next);
  void prefetch() const { __builtin_prefetch(context_); }

 private:
  struct Switch;

  void* context_ = nullptr;
  Fiber* next_ = nullptr;
  void (*body_)() = nullptr;
  sanitizers::Identity own_;
};

#endif

}  // namespace samebits::emulator

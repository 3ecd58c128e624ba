#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>
#include <cstdlib>
#include <span>

#include "emulator/sanitizers.h"

namespace samebits::emulator {

namespace context = boost::context::detail;

/// A stack that can be switched to. One that was never prepared stands for the thread's own.
///
/// It uses Boost.Context's bare switch. Boost's fiber class unwinds a stack when it is dropped and
/// tells sanitizers nothing, while a faulted launch must drop thousands of stacks as they are.
class Fiber {
 public:
  Fiber() = default;
  ~Fiber() {
    if (body_ != nullptr) sanitizers::destroy_fiber(own_.tsan_fiber);
  }
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// `body` runs at the first switch to it, and ends by calling `leave_for`.
  void prepare(std::span<std::byte> stack, void (*body)()) {
    body_ = body;
    own_ = {stack.data(), stack.size(), sanitizers::create_fiber()};
    context_ = context::make_fcontext(stack.data() + stack.size(), stack.size(), enter);
  }

  /// From this fiber, which is the one running.
  void switch_to(Fiber& next) {
    void* fake_stack = nullptr;
    const context::transfer_t transfer = depart(next, &fake_stack);
    arrive(transfer, fake_stack);
  }

  [[noreturn]] void leave_for(Fiber& next) {
    depart(next, nullptr);
    std::abort();
  }

 private:
  context::transfer_t depart(Fiber& next, void** fake_stack) {
    next_ = &next;
    sanitizers::before_switch(fake_stack, next.own_);
    return context::jump_fcontext(next.context_, this);
  }

  static Fiber& arrive(context::transfer_t transfer, void* fake_stack) {
    auto* last = static_cast<Fiber*>(transfer.data);
    sanitizers::after_switch(fake_stack, last->own_);
    last->context_ = transfer.fctx;
    return *last->next_;
  }

  static void enter(context::transfer_t transfer) { arrive(transfer, nullptr).body_(); }

  context::fcontext_t context_ = nullptr;
  Fiber* next_ = nullptr;
  void (*body_)() = nullptr;
  sanitizers::Identity own_ = {.tsan_fiber = sanitizers::current_fiber()};
};

}  // namespace samebits::emulator

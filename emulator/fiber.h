#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>
#include <cstdlib>
#include <span>

#include "emulator/sanitizers.h"

namespace samebits::emulator {

namespace context = boost::context::detail;

/// A stack that the scheduler resumes and that suspends back to it.
///
/// It uses Boost.Context's bare switch. Boost's fiber class unwinds a stack when it is dropped and
/// tells sanitizers nothing, while a faulted launch must drop thousands of stacks as they are.
class Fiber {
 public:
  Fiber() = default;
  ~Fiber() {
    if (own_.tsan_fiber != nullptr) sanitizers::destroy_fiber(own_.tsan_fiber);
  }
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// `body` runs at the first `resume`, and ends by calling `finish`.
  void prepare(std::span<std::byte> stack, void (*body)()) {
    body_ = body;
    own_ = {stack.data(), stack.size(), sanitizers::create_fiber()};
    scheduler_.tsan_fiber = sanitizers::current_fiber();
    other_ = context::make_fcontext(stack.data() + stack.size(), stack.size(), enter);
  }

  void resume() {
    void* fake_stack = nullptr;
    sanitizers::before_switch(&fake_stack, own_);
    other_ = context::jump_fcontext(other_, this).fctx;
    sanitizers::after_switch(fake_stack, own_);
  }

  void suspend() {
    void* fake_stack = nullptr;
    sanitizers::before_switch(&fake_stack, scheduler_);
    other_ = context::jump_fcontext(other_, nullptr).fctx;
    sanitizers::after_switch(fake_stack, scheduler_);
  }

  [[noreturn]] void finish() {
    sanitizers::before_switch(nullptr, scheduler_);
    context::jump_fcontext(other_, nullptr);
    std::abort();
  }

 private:
  static void enter(context::transfer_t from) {
    auto* fiber = static_cast<Fiber*>(from.data);
    sanitizers::after_switch(nullptr, fiber->scheduler_);
    fiber->other_ = from.fctx;
    fiber->body_();
  }

  context::fcontext_t other_ = nullptr;  ///< Whichever side is not running.
  void (*body_)() = nullptr;
  sanitizers::Identity own_;
  sanitizers::Identity scheduler_;
};

}  // namespace samebits::emulator

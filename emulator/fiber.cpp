#include "emulator/fiber.h"

#ifndef SAMEBITS_INLINE_FIBERS

#include <boost/context/detail/fcontext.hpp>
#include <cstdlib>

namespace samebits::emulator {

namespace context = boost::context::detail;

struct Fiber::Switch {
  static context::transfer_t depart(Fiber& from, Fiber& next, void** fake_stack) {
    from.next_ = &next;
    sanitizers::before_switch(fake_stack, next.own_);
    return context::jump_fcontext(next.context_, &from);
  }

  static Fiber& arrive(context::transfer_t transfer, void* fake_stack) {
    auto* last = static_cast<Fiber*>(transfer.data);
    sanitizers::after_switch(fake_stack, last->own_);
    last->context_ = transfer.fctx;
    return *last->next_;
  }

  static void enter(context::transfer_t transfer) { arrive(transfer, nullptr).body_(); }
};

Fiber::Fiber() : own_{.tsan_fiber = sanitizers::current_fiber()} {}

Fiber::~Fiber() {
  if (body_ != nullptr) sanitizers::destroy_fiber(own_.tsan_fiber);
}

void Fiber::prepare(std::span<std::byte> stack, void (*body)()) {
  body_ = body;
  own_ = {stack.data(), stack.size(), sanitizers::create_fiber()};
  context_ = context::make_fcontext(stack.data() + stack.size(), stack.size(), Switch::enter);
}

void Fiber::switch_to(Fiber& next) {
  void* fake_stack = nullptr;
  const context::transfer_t transfer = Switch::depart(*this, next, &fake_stack);
  Switch::arrive(transfer, fake_stack);
}

void Fiber::leave_for(Fiber& next) {
  Switch::depart(*this, next, nullptr);
  std::abort();
}

}  // namespace samebits::emulator

#endif

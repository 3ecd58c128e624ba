// What a call may write, what it may read, and where its tensors may lie.
#include <fmt/core.h>

#include <utility>

#include "properties/case/frame.h"
#include "properties/topk/checks.h"

namespace samebits::harness::topk {

bool check_frame(Subject& subject) {
  Trial& trial = subject.trial();
  for (int step = 0; step < subject.steps(); ++step) {
    Call call = subject.prepare(subject.enter(step), subject.setup());
    const Snapshots before = snapshots_of(trial.space(), call.buffers());
    trial.enqueue(call.arguments());
    trial.wait();
    call.undo_writes();
    expect_unchanged(trial, call.buffers(), before);
  }
  return true;
}

bool check_poison(Subject& subject) {
  // With the baseline's fill, dead scores are then huge, zero and NaN, and dead indices are out of
  // range, valid and padding.
  for (int step = 0; step < subject.steps(); ++step) {
    for (const uint8_t byte : {uint8_t{0x00}, uint8_t{0xFF}}) {
      Setup setup = subject.setup();
      const uint8_t usual = std::exchange(setup.poison, byte);
      subject.expect_baseline(step, setup, "the result depends on dead memory",
                              fmt::format("filled with {:#04x} instead of {:#04x}", byte, usual));
    }
  }
  return true;
}

bool check_layout(Subject& subject) {
  if (!subject.takes().strided) return false;
  Setup setup = subject.setup();
  const bool is_compact = setup.layout == Layout{};
  constexpr View kSliced = {.offset = 1, .row_gap = 3};
  setup.layout = is_compact
                     ? Layout{kSliced, {.offset = 1, .column_stride = 3}, kSliced, kSliced, kSliced}
                     : Layout{};
  for (int step = 0; step < subject.steps(); ++step) {
    subject.expect_baseline(
        step, setup, "the result depends on the layout",
        is_compact ? "expected is from compact tensors, actual from slices of wider ones"
                   : "expected is from the case's layout, actual from compact tensors");
  }
  return true;
}

}  // namespace samebits::harness::topk

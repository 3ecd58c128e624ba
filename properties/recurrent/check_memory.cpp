// What a call may write, what it may read, and where its tensors may lie.
#include <fmt/core.h>

#include <utility>

#include "properties/case/frame.h"
#include "properties/recurrent/checks.h"

namespace samebits::harness::recurrent {

void call_in_frame(const Subject& subject, Engine& engine, const Call& call) {
  Space& space = subject.trial().space();
  const Storage& storage = engine.storage();
  const auto owned = engine.owned_lines(call);
  // Swaps the elements that the call owns with those put aside.
  std::map<std::string, Words> aside;
  const auto swap_owned = [&] {
    for (const auto& [name, lines] : owned) {
      const Tensor tensor = slots_of(storage.tensors().at(name));
      write_lines(space, tensor, lines,
                  std::exchange(aside[name], read_lines(space, tensor, lines)));
    }
  };
  const Snapshots before = snapshots_of(space, storage.buffers());
  swap_owned();
  subject.call(engine, call);
  swap_owned();
  expect_unchanged(subject.trial(), storage.buffers(), before);
  swap_owned();
}

bool check_frame(Subject& subject) {
  Engine engine(subject.trial(), subject.spec(), subject.history(), subject.own_setup());
  for (const Call& call : engine.schedule().calls) {
    engine.load(call);
    call_in_frame(subject, engine, call);
  }
  return true;
}

bool check_poison(Subject& subject) {
  // With the baseline's fill, dead floats are then huge, zero and NaN, and dead slots are out of
  // range, valid and padding.
  for (const uint8_t byte : {uint8_t{0x00}, uint8_t{0xFF}}) {
    const Trace& expected = subject.baseline();
    Setup setup = subject.setup();
    const uint8_t usual = std::exchange(setup.poison, byte);
    subject.expect_same(expected, subject.run(subject.history(), setup),
                        "the result depends on dead memory",
                        fmt::format("filled with {:#04x} instead of {:#04x}", byte, usual));
  }
  return true;
}

bool check_layout(Subject& subject) {
  if (!subject.takes().has(Feature::kStrided)) return false;
  const Trace& expected = subject.baseline();
  Setup setup = subject.own_setup();
  const bool is_compact = setup.layout == Layout{};
  constexpr View kSliced = {.offset = 1, .row_gap = 3};
  const Layout sliced = {kSliced, kSliced,        kSliced, {.offset = 1, .column_stride = 3},
                         kSliced, {.row_gap = 8}, true,    0,
                         true};
  setup.layout = is_compact ? sliced : Layout{};
  return subject.expect_same(
      expected, subject.run(subject.history(), setup), "the result depends on the layout",
      is_compact ? "expected is from compact tensors, actual from slices of wider ones"
                 : "expected is from the case's layout, actual from compact tensors");
}

}  // namespace samebits::harness::recurrent

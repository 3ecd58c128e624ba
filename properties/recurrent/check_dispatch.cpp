// Whether the right kernel runs, and whether the choice makes no difference.
#include <fmt/core.h>

#include "properties/recurrent/checks.h"

namespace samebits::harness::recurrent {
namespace {

/// The head ratio is no part of this: no kernel needs a particular one.
bool must_be_fast(const Subject& subject) {
  const Spec& spec = subject.spec();
  const std::vector<int>& fast = subject.takes().fast_key_dims;
  if (fast.empty() || (spec.has_scan() && !contains(fast, spec.geometry.key_dim))) return false;
  return spec.geometry.value_dim % 8 == 0;
}

/// A reset is a flag that the kernel reads, so the flags may cost no launch.
void expect_no_launch_for_resets(Trial& trial, const Arguments& arguments) {
  if (!trial.target().has_graphs() || !arguments.tensors.contains("has_state")) return;
  Arguments resumed = arguments;
  resumed.tensors.erase("has_state");
  const size_t without = trial.capture([&] { trial.enqueue(resumed); }).nodes;
  const size_t with = trial.capture([&] { trial.enqueue(arguments); }).nodes;
  if (with <= without) return;
  trial.fail({.kind = "resetting new slots costs extra launches",
              .detail = "counted as the nodes of a captured graph",
              .expected = fmt::format("{}, as without has_state", without),
              .actual = std::to_string(with)});
}

}  // namespace

bool check_hint(Subject& subject) {
  if (!subject.spec().has_scan()) return false;
  const Trace& expected = subject.baseline();
  for (const int longest_row : {1, int{kMaxStepTokens}}) {
    Setup setup = subject.setup();
    setup.longest_row = longest_row;
    subject.expect_same(expected, subject.run(subject.history(), setup),
                        "the result depends on longest_row",
                        fmt::format("actual is with longest_row = {}", longest_row));
  }
  return true;
}

bool check_route(Subject& subject) {
  Trial& trial = subject.trial();
  Setup setup = subject.setup();
  setup.layout = {};
  Engine engine(trial, subject.spec(), subject.history(), setup);
  const Call& call = engine.schedule().calls.front();
  engine.load(call);
  const auto planned = trial.plan(engine.arguments(call));
  subject.call(engine, call);

  const Report& ran = engine.report();
  const auto fail = [&](const std::string& kind, const std::string& expected) {
    trial.fail(
        {.kind = kind,
         .detail = ran.message,
         .expected = expected,
         .actual = fmt::format("{:?}{}", ran.kernel, ran.fallback ? ", as a fallback" : "")});
  };
  if (call.tokens > 0 && planned && planned->kernel != ran.kernel)
    fail("the planned kernel did not run", planned->kernel);
  if (ran.kernel.empty()) fail("the kernel has no name", "engine/variant");
  if (ran.fallback && ran.message.empty()) fail("a fallback gives no reason", "a message");
  if (ran.fallback && must_be_fast(subject))
    fail("a supported geometry takes the slow path", "no fallback");
  expect_no_launch_for_resets(trial, engine.arguments(call));
  return true;
}

}  // namespace samebits::harness::recurrent

// Whether the engine that was asked for runs, and makes no difference.
#include <fmt/core.h>

#include "properties/topk/checks.h"

namespace samebits::harness::topk {
namespace {

Setup with_engine(Subject& subject, TopkEngine engine, bool pass_hints,
                  Maxima maxima = Maxima::kNone) {
  Setup setup = subject.setup();
  setup.options.maxima = maxima;
  setup.options.engine = engine;
  setup.pass_hints = pass_hints;
  return setup;
}

bool can_hint(Subject& subject) { return subject.spec().is_decode() && subject.takes().hints(); }
bool can_skip(Subject& subject) { return subject.spec().is_decode() && subject.takes().maxima(); }

/// Two patterns for each case, so that all of them come up over a run.
std::vector<Hints> other_hints(const Spec& spec) {
  constexpr auto kFirst = static_cast<uint32_t>(HintPattern::kConstant);
  constexpr uint32_t kCount = static_cast<uint32_t>(HintPattern::kRecorded) - kFirst;
  const uint32_t turn = spec.header.machine.seed;
  return {{static_cast<HintPattern>(kFirst + turn % kCount)},
          {static_cast<HintPattern>(kFirst + (turn + kCount / 2) % kCount)}};
}

void expect_route(Subject& subject, const Setup& setup) {
  Trial& trial = subject.trial();
  const Call call = subject.prepare(subject.enter(0), setup);
  const auto planned = trial.plan(call.arguments());
  const Report ran = trial.enqueue(call.arguments());
  trial.wait();

  const std::string engine(name_of(setup.options.engine));
  const auto fail = [&](const std::string& kind, const std::string& expected) {
    trial.fail(
        {.kind = kind,
         .detail =
             fmt::format("engine {}, {} hints", engine, setup.pass_hints ? "with" : "without"),
         .expected = expected,
         .actual = fmt::format("{:?}{}", ran.kernel, ran.fallback ? ", as a fallback" : "")});
  };
  if (planned && planned->kernel != ran.kernel)
    fail("the planned kernel did not run", planned->kernel);
  if (ran.kernel.empty()) fail("the kernel has no name", "engine/variant");
  if (ran.fallback && ran.message.empty()) fail("a fallback gives no reason", "a message");
  const bool skips = setup.options.engine == TopkEngine::kBlockSkipping;
  const bool lacks_hints =
      (skips || setup.options.engine == TopkEngine::kHinted) && !setup.pass_hints;
  if (lacks_hints || (skips && setup.options.maxima == Maxima::kNone)) {
    if (!ran.fallback) fail("a fallback is not reported", "a fallback");
  } else if (setup.options.engine != TopkEngine::kAuto && !ran.kernel.starts_with(engine + "/")) {
    fail("the requested engine did not run", engine + "/...");
  }
}

}  // namespace

bool check_hint(Subject& subject) {
  if (subject.takes().engines.size() == 1) return false;
  const std::string kind = "the result depends on the engine or the hints";
  const int step = subject.steps() - 1;
  for (const TopkEngine engine : subject.takes().engines) {
    if (engine == TopkEngine::kBlockSkipping) continue;
    const bool own_hints = engine == TopkEngine::kHinted && subject.spec().has_hints();
    subject.expect_baseline(step, with_engine(subject, engine, own_hints), kind,
                            fmt::format("actual is from the engine {}, with {} hints",
                                        name_of(engine), own_hints ? "the case's" : "no"));
  }
  for (const Hints& hints :
       can_hint(subject) ? other_hints(subject.spec()) : std::vector<Hints>{}) {
    Setup setup = with_engine(subject, TopkEngine::kHinted, true);
    setup.hints = hints;
    subject.expect_baseline(
        step, setup, kind,
        fmt::format("actual is from the engine hinted, with {} hints", name_of(hints.pattern)));
  }
  if (can_skip(subject)) {
    // The baseline has had the case's own kind.
    const Maxima maxima =
        subject.spec().options.maxima == Maxima::kExact ? Maxima::kLoose : Maxima::kExact;
    subject.expect_baseline(
        step, with_engine(subject, TopkEngine::kBlockSkipping, subject.spec().has_hints(), maxima),
        kind,
        fmt::format("actual is from the engine block_skipping, with {} maxima", name_of(maxima)));
  }
  return true;
}

bool check_route(Subject& subject) {
  for (const TopkEngine engine : subject.takes().engines) {
    expect_route(subject, with_engine(subject, engine, false));
  }
  if (can_hint(subject)) expect_route(subject, with_engine(subject, TopkEngine::kHinted, true));
  if (can_skip(subject)) {
    expect_route(subject, with_engine(subject, TopkEngine::kBlockSkipping, can_hint(subject),
                                      Maxima::kLoose));
  }
  return true;
}

}  // namespace samebits::harness::topk

// Whether a call depends on the calls before it and beside it.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "properties/recurrent/checks.h"

namespace samebits::harness::recurrent {
namespace {

int launches_for(const Subject& subject) {
  const Spec& spec = subject.spec();
  if (spec.serving.launches > 0) return spec.serving.launches;
  // The host finishes each call before it takes the next, so a long queue shows nothing more.
  return subject.trial().space().is_cuda() ? 16 : 1;
}

/// Makes the last call again and again, so that each launch reads what the one before it wrote.
void expect_queues_agree(const Subject& subject) {
  Trial& trial = subject.trial();
  const int launches = launches_for(subject);
  Setup setup = subject.setup();
  setup.poison =
      0x3C;  // Small and finite in every type, to stand in for the earlier calls' states.
  Engine patient(trial, subject.spec(), subject.history(), setup);
  Engine first(trial, subject.spec(), subject.history(), setup);
  Engine second(trial, subject.spec(), subject.history(), setup);
  const std::vector calls = {patient.schedule().calls.back()};

  const Trace expected = subject.play(patient, calls, [&](Engine& engine, const Call& call) {
    for (int launch = 0; launch < launches; ++launch) subject.call(engine, call);
  });
  Trace inner;
  const Trace outer = subject.play(first, calls, [&](Engine&, const Call& call) {
    inner = subject.play(second, calls, [&](Engine&, const Call&) {
      for (int launch = 0; launch < launches; ++launch) {
        first.enqueue(call, 0);
        second.enqueue(call, 1);
      }
      trial.wait();
    });
  });
  for (const Trace* queued : {&outer, &std::as_const(inner)}) {
    subject.expect_same(
        expected, *queued, "reruns disagree",
        fmt::format(
            "the last step was made {} times over: one at a time, and queued on two streams",
            launches));
  }
}

}  // namespace

bool check_repeat(Subject& subject) {
  const Trace& expected = subject.baseline();
  subject.expect_same(expected, subject.run(subject.history(), subject.setup()), "reruns disagree",
                      "actual is from a second run");
  expect_queues_agree(subject);
  return true;
}

Trace play_in_graph(const Subject& subject, Engine& engine) {
  Trial& trial = subject.trial();
  const Schedule& schedule = engine.schedule();

  // Engines capture on dummy requests, at the largest batch that the graph will serve.
  const Call dummy = schedule.padded({{}, {0}});
  engine.load(dummy);
  subject.call(engine, dummy);  // The usual warm-up.
  const Graph graph = trial.capture([&] { engine.enqueue(dummy); });

  std::vector<Call> calls = schedule.calls;
  calls.back().graph = true;
  for (Call& call : calls) {
    if (call.graph) call = schedule.padded(call);
  }
  return subject.play(engine, calls, [&](Engine&, const Call& call) {
    if (call.graph) {
      trial.launch(graph);
      trial.wait();
    } else {
      subject.call(engine, call);
    }
  });
}

bool check_graph(Subject& subject) {
  if (!subject.trial().target().has_graphs() || !subject.can_pad()) return false;
  const Trace& expected = subject.baseline();
  Engine engine(subject.trial(), subject.spec(), subject.history(), subject.setup());
  return subject.expect_same(
      expected, play_in_graph(subject, engine), "graph replay differs from eager calls",
      fmt::format("the capture was on {} empty rows and {} tokens", engine.schedule().most_rows,
                  engine.schedule().most_tokens));
}

}  // namespace samebits::harness::recurrent

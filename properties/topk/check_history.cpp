// Whether a call depends on the calls before it and beside it.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "properties/topk/checks.h"

namespace samebits::harness::topk {
namespace {

constexpr int kMaxOutputs = 8;

int launches_for(Subject& subject) {
  const Spec& spec = subject.spec();
  if (spec.options.launches > 0) return spec.options.launches;
  // The host finishes each call before it takes the next, so a long queue shows nothing more.
  if (!subject.trial().space().is_cuda()) return 2;
  return static_cast<int>(
      std::clamp<int64_t>(subject.budget().work / spec.work(subject.budget()), 4, 64));
}

/// The step's rows, with padding up to `groups` requests.
std::pair<Batch, Indices> padded(Subject& subject, int step, int groups) {
  const Batch& batch = subject.enter(step);
  Picks picks(batch.size());
  std::ranges::iota(picks, 0);
  picks.resize(picks.size() + groups - batch.groups(), -1);
  return subject.pick(step, picks, batch.next_n);
}

}  // namespace

bool check_repeat(Subject& subject) {
  Trial& trial = subject.trial();
  const int last = subject.steps() - 1;
  const Indices& expected = subject.baseline(0).indices;
  const Indices& other_expected = subject.baseline(last).indices;
  const Call other = subject.prepare(subject.enter(last), subject.setup());
  const Call call = subject.prepare(subject.enter(0), subject.setup());

  // Each launch gets its own output where memory allows, so that a later one hides nothing.
  const int launches = launches_for(subject);
  const bool is_far = subject.spec().layout.out.row_gap > kTopkMaxWidth;
  std::vector<Buffer> outputs;
  trial.space().together([&] {
    while (std::ssize(outputs) < std::min(launches, is_far ? 1 : kMaxOutputs)) {
      outputs.push_back(call.spare_output());
    }
  });
  Arguments arguments = call.arguments();
  Report report;
  Report other_report;
  for (int launch = 0; launch < launches; ++launch) {
    arguments.tensors["out"] = outputs[launch % outputs.size()].matrix();
    report = trial.enqueue(arguments, 0);
    if (launch % 2 == 0) other_report = trial.enqueue(other.arguments(), 1);
  }
  trial.wait();

  const std::string kind = "reruns disagree";
  const std::string how =
      fmt::format("{} calls were queued on one stream, beside others on a second", launches);
  for (const Buffer& output : outputs) {
    subject.expect_equal(subject.enter(0), expected, subject.result_in(output, report), kind, how);
  }
  subject.expect_equal(subject.enter(last), other_expected,
                       subject.result_in(other.out(), other_report), kind, how);
  return true;
}

bool check_graph(Subject& subject) {
  Trial& trial = subject.trial();
  if (!trial.target().has_graphs()) return false;
  // Engines capture on dummy requests, at the largest batch that the graph will serve.
  Batch dummy = {{}, subject.spec().geometry.next_n};
  for (int step = 0; step < subject.steps(); ++step) {
    while (dummy.size() < subject.enter(step).size()) dummy.add_padding();
  }
  Call call = subject.prepare(dummy, subject.setup());
  const Report captured = trial.enqueue(call.arguments());  // The usual warm-up.
  trial.wait();
  const Graph graph = trial.capture([&] { trial.enqueue(call.arguments()); });

  // The first step comes round again, so that a graph always replays after some other call.
  for (int turn = 0; turn <= subject.steps(); ++turn) {
    const int step = turn % subject.steps();
    const auto [batch, expected] = padded(subject, step, dummy.groups());
    call.load(batch);
    if (subject.spec().steps[step].graph || turn == subject.steps()) {
      trial.launch(graph);
    } else {
      trial.enqueue(call.arguments());
    }
    trial.wait();
    subject.expect_equal(
        batch, expected, subject.result_in(call.out(), captured),
        "graph replay differs from eager calls",
        fmt::format("call {} after a capture on {} empty rows", turn + 1, dummy.size()));
  }
  return true;
}

}  // namespace samebits::harness::topk

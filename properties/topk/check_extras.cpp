// Whether page tables, offsets, values, the prior and block maxima follow from the plain indices.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "properties/case/frame.h"
#include "properties/case/refusals.h"
#include "properties/topk/checks.h"
#include "properties/topk/extras.h"

namespace samebits::harness::topk {
namespace {

using Same = bool (*)(int32_t expected, int32_t actual);

bool same_bits(int32_t expected, int32_t actual) { return expected == actual; }

bool same_score(int32_t expected, int32_t actual) {
  const auto [a, b] = std::pair{std::bit_cast<float>(expected), std::bit_cast<float>(actual)};
  return a == b || (std::isnan(a) && std::isnan(b));
}

void expect_tensor(Subject& subject, const Call& call, const std::string& name,
                   const Indices& expected, const Report& report, Same same = same_bits) {
  const Buffer& buffer = call.buffers().at(name);
  const Indices actual = buffer.read();
  const auto [wanted, found] = std::ranges::mismatch(expected, actual, same);
  if (wanted == expected.end()) return;
  const int64_t columns = buffer.matrix().shape[1];
  const int64_t element = wanted - expected.begin();
  const auto shown = [](int32_t word) {
    return fmt::format("{:#010x} ({})", static_cast<uint32_t>(word), word);
  };
  subject.trial().fail(
      {.kind = fmt::format("{} does not follow from the scores and the plain indices", name),
       .element = fmt::format("{}[{}, {}]", name, element / columns, element % columns),
       .expected = shown(*wanted),
       .actual = shown(*found),
       .kernel = report.kernel});
}

Indices values_at(Subject& subject, const Batch& batch, const Indices& winners) {
  const Geometry& geometry = subject.spec().geometry;
  constexpr std::array<uint32_t, 3> kLowestFinite = {0xFF7FFFFF, 0xFF7F, 0xFBFF};
  Indices values;
  for (const int32_t index : winners) {
    const Row& row = batch.rows[values.size() / geometry.k];
    values.push_back(static_cast<int32_t>(index < 0
                                              ? kLowestFinite.at(std::to_underlying(geometry.dtype))
                                              : subject.answers().scores().bits_at(row, index)));
  }
  return values;
}

void check_step(Subject& subject, int step, ExtrasModel& model) {
  Trial& trial = subject.trial();
  const Extras& extras = subject.spec().extras;
  const Indices& winners = subject.baseline(step).indices;
  const Batch& batch = subject.enter(step);
  Setup setup = subject.setup();
  if (extras.slots > 0) setup.pass_hints = false;  // They would be read in place of the prior.
  Call call = subject.prepare(batch, setup);
  model.join(batch, call);
  const Indices prior_before = model.prior();
  const Snapshots before = snapshots_of(trial.space(), call.buffers());
  const Report report = trial.enqueue(call.arguments());
  trial.wait();

  model.record(winners);
  if (extras.indices) expect_tensor(subject, call, "indices", winners, report);
  expect_tensor(subject, call, "out", model.mapped(winners), report);
  if (extras.values)
    expect_tensor(subject, call, "values", values_at(subject, batch, winners), report);
  if (extras.slots > 0) {
    expect_tensor(subject, call, "prior", model.prior(), report);
    call.buffer("prior").write(prior_before);
  }
  call.undo_writes({"out", "workspace", "indices", "values"});
  expect_unchanged(trial, call.buffers(), before);
}

/// A slot past the prior, and a request past the table, are reported and touch neither.
void check_strays(Subject& subject) {
  const Spec& spec = subject.spec();
  Trial& trial = subject.trial();
  Indices winners = subject.baseline(0).indices;
  Call call = subject.prepare(subject.enter(0), subject.setup());
  ExtrasModel model(spec);
  model.join(subject.enter(0), call);
  const bool has_requests = call.buffers().contains("row_requests");
  const bool loses_pages = has_requests && spec.extras.page_size > 0;
  if (!loses_pages && spec.extras.slots == 0) return;

  Buffer& stray = call.buffer(loses_pages ? "row_requests" : "slots");
  const int32_t past = loses_pages ? subject.enter(0).size() : spec.extras.slots;
  stray.write(Indices(stray.matrix().shape[1], past));
  const StatusWord status(trial);
  Arguments arguments = call.arguments();
  arguments.tensors["status"] = status.tensor();
  const Report report = trial.enqueue(arguments);
  trial.wait();
  status.expect(kStatusBadSlot);
  if (loses_pages) std::ranges::fill(winners, -1);
  expect_tensor(subject, call, "out", model.mapped(winners), report);
  if (spec.extras.slots > 0) expect_tensor(subject, call, "prior", model.prior(), report);
}

void check_made_maxima(Subject& subject, int step) {
  Trial& trial = subject.trial();
  const Batch& batch = subject.enter(step);
  Call call = subject.prepare(batch, subject.setup());
  call.undo_writes({"block_maxima"});
  const Snapshots before = snapshots_of(trial.space(), call.buffers());
  Arguments arguments = call.arguments();
  arguments.op = kBlockMaxima;
  std::erase_if(arguments.tensors,
                [](auto& entry) { return entry.first == "out" || entry.first == "hints"; });
  std::erase_if(arguments.options, [](auto& entry) {
    return entry.first == "engine" || entry.first == "longest_row";
  });
  const Report report = trial.enqueue(arguments);
  trial.wait();
  const int64_t columns = arguments.tensors.at("block_maxima").shape[1];
  expect_tensor(subject, call, "block_maxima",
                subject.answers().maxima(batch, Maxima::kExact, columns, call.poison_word()),
                report, same_score);
  call.undo_writes({"block_maxima"});
  expect_unchanged(trial, call.buffers(), before);
}

}  // namespace

bool check_extras(Subject& subject) {
  const Spec& spec = subject.spec();
  const bool has_extras = subject.takes().extras && spec.extras != Extras{};
  const bool makes_maxima = subject.takes().makes_maxima && spec.options.maxima != Maxima::kNone;
  if (makes_maxima) check_made_maxima(subject, subject.steps() - 1);
  if (!has_extras) return makes_maxima;
  ExtrasModel model(spec);
  for (int step = 0; step < subject.steps(); ++step) check_step(subject, step, model);
  check_strays(subject);
  return true;
}

}  // namespace samebits::harness::topk

// What bad arguments and bad device-side metadata get.
#include <algorithm>

#include "properties/case/refusals.h"
#include "properties/topk/checks.h"
#include "properties/topk/extras.h"

namespace samebits::harness::topk {
namespace {

constexpr std::array<std::string_view, 6> kRequired = {"logits",   "seq_lens", "row_starts",
                                                       "row_ends", "out",      "slots"};
constexpr std::array<std::string_view, 4> kOfKColumns = {"hints", "indices", "values", "prior"};

std::vector<Spoiler> spoilers_for(Subject& subject, const Arguments& valid) {
  const auto [rows, k] =
      std::pair{valid.tensors.at("out").shape[0], valid.tensors.at("out").shape[1]};
  std::vector<Spoiler> spoilers = {resized("out", 0, rows + 1),
                                   resized("out", 1, 0),
                                   resized("out", 1, subject.takes().max_k + 1),
                                   resized("logits", 1, -1),
                                   resized("logits", 1, subject.takes().max_width + 1),
                                   with_option("longest_row", -1),
                                   {"engine = fastest", "engine", "fastest",
                                    [](Arguments& call) { call.options["engine"] = "fastest"; }}};
  if (rows * k > 1) {
    spoilers.push_back({"out with strides of 0", "out", "0",
                        [](Arguments& call) { call.tensors.at("out").strides = {0, 0}; }});
  }
  for (const auto& [name, tensor] : valid.tensors) {
    if (name != "logits" || tensor.shape[1] > 0)
      add_tensor_spoilers(name, !contains(kRequired, name), spoilers);
    // With row_requests, only the device knows how many requests there are.
    const bool is_free = name == "prior" || (valid.tensors.contains("row_requests") &&
                                             (name == "slots" || name == "page_table"));
    if (name != "logits") spoilers.push_back(resized(name, 0, is_free ? -1 : rows + 1));
    if (contains(kOfKColumns, name)) spoilers.push_back(resized(name, 1, k + 1));
  }
  if (valid.tensors.contains("block_maxima")) spoilers.push_back(resized("block_maxima", 1, -1));
  if (valid.tensors.contains("page_table"))
    spoilers.append_range(std::array{with_option("page_size", 0), with_option("page_stride", -1)});
  if (subject.spec().is_decode()) {
    spoilers.insert(spoilers.end(),
                    {with_option("next_n", 0), with_option("next_n", rows + 1),
                     with_option("compress_ratio", 0), with_option("compress_ratio", -4)});
  }
  return spoilers;
}

/// Requests with wild lengths or windows, between two copies of a sound one.
Batch with_bad_metadata(const Spec& spec, const Batch& sound) {
  Batch batch = sound;
  const int width = spec.geometry.width;
  if (spec.is_decode()) {
    for (const int64_t seq_len : {INT32_MIN, -1, INT32_MAX}) batch.add_padding(seq_len);
  } else {
    constexpr int64_t kLongest = int64_t{INT32_MAX} - INT32_MIN;
    for (const auto& [start, context] : {std::pair<int, int64_t>{-1, 2},
                                         {0, width + 1},
                                         {INT32_MIN, kLongest},
                                         {INT32_MAX, -kLongest}}) {
      batch.rows.push_back({.start = start, .context = context});
    }
  }
  batch.rows.insert(batch.rows.end(), sound.rows.begin(), sound.rows.end());
  return batch;
}

/// Prefill sets its status word if, and only if, a window is bad.
void expect_defined_result(Subject& subject, const Batch& batch, bool pass_status) {
  Trial& trial = subject.trial();
  Setup setup = subject.setup();
  setup.layout = {};
  const Call call = subject.prepare(batch, setup);
  const StatusWord status(trial);
  Arguments arguments = call.arguments();
  if (pass_status) arguments.tensors["status"] = status.tensor();
  const Report report = trial.enqueue(arguments);
  trial.wait();
  expect_a_top_k(subject, batch, subject.result_in(call.out(), report));

  const bool has_bad =
      std::ranges::any_of(batch.rows, [&](const Row& row) { return is_bad(subject.spec(), row); });
  status.expect(pass_status && has_bad ? kStatusBadWindow : 0);
}

}  // namespace

bool check_reject(Subject& subject) {
  const Batch& step = subject.enter(0);
  const Batch sound = {{step.rows.begin(), step.rows.begin() + step.next_n}, step.next_n};
  Call call = subject.prepare(sound, subject.setup());
  if (subject.takes().extras) ExtrasModel(subject.spec()).join(sound, call);
  const Buffer& out = call.out();
  expect_refusals(subject.trial(), call.arguments(), spoilers_for(subject, call.arguments()), out);
  Arguments empty = call.arguments();
  for (auto& [name, tensor] : empty.tensors) tensor.shape[0] = 0;
  expect_empty_batch_accepted(subject.trial(), empty, out);

  const Batch bad = with_bad_metadata(subject.spec(), sound);
  expect_defined_result(subject, bad, false);
  if (!subject.spec().is_decode()) {
    expect_defined_result(subject, bad, true);
    expect_defined_result(subject, sound, true);
  }
  return true;
}

}  // namespace samebits::harness::topk

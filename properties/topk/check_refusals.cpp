// What bad arguments and bad device-side metadata get.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "properties/topk/checks.h"

namespace samebits::harness::topk {
namespace {

/// One way to spoil a call. The refusal must name `field` and, if one is given, `value`.
struct Spoiler {
  std::string what;
  std::string field;
  std::string value;
  std::function<void(Arguments&)> apply;
};

Spoiler resized(const std::string& tensor, size_t axis, int64_t size) {
  return {fmt::format("{}.shape[{}] = {}", tensor, axis, size), tensor, std::to_string(size),
          [=](Arguments& call) { call.tensors.at(tensor).shape[axis] = size; }};
}

Spoiler with_option(const std::string& name, int64_t value) {
  return {fmt::format("{} = {}", name, value), name, std::to_string(value),
          [=](Arguments& call) { call.options[name] = value; }};
}

void add_tensor_spoilers(const std::string& name, std::vector<Spoiler>& spoilers) {
  const auto add = [&](const char* what, const std::function<void(Tensor&)>& change) {
    spoilers.push_back({fmt::format("{} {}", name, what), name, "",
                        [=](Arguments& call) { change(call.tensors.at(name)); }});
  };
  add("of float64", [](Tensor& tensor) { tensor.dtype = {kDLFloat, 64, 1}; });
  add("at an odd address",
      [](Tensor& tensor) { tensor.data = static_cast<char*>(tensor.data) + 1; });
  add("with no axes", [](Tensor& tensor) { tensor.shape = tensor.strides = {}; });
  if (name != "hints") add("at null", [](Tensor& tensor) { tensor.data = nullptr; });
}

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
    if (name != "logits" || tensor.shape[1] > 0) add_tensor_spoilers(name, spoilers);
    if (tensor.shape.size() == 1) spoilers.push_back(resized(name, 0, rows + 1));
  }
  if (valid.tensors.contains("hints")) {
    spoilers.insert(spoilers.end(), {resized("hints", 0, rows + 1), resized("hints", 1, k + 1)});
  }
  if (subject.spec().is_decode()) {
    spoilers.insert(spoilers.end(),
                    {with_option("next_n", 0), with_option("next_n", rows + 1),
                     with_option("compress_ratio", 0), with_option("compress_ratio", -4)});
  }
  return spoilers;
}

/// Makes a call that must leave the output alone, and returns its report.
Report attempt_without_effect(Trial& trial, const Call& call, const Arguments& arguments,
                              const std::string& what) {
  const Buffer& out = call.buffers().at("out");
  const Allocation before = out.snapshot();
  Report report = trial.attempt(arguments);
  trial.wait();
  if (out.first_change_since(before)) {
    trial.fail({.kind = report.code == SAMEBITS_OK ? "bad arguments were accepted"
                                                   : "a refused call wrote output",
                .detail = what});
  }
  return report;
}

void expect_refusals(Subject& subject, const Call& call) {
  Trial& trial = subject.trial();
  for (const Spoiler& spoiler : spoilers_for(subject, call.arguments())) {
    Arguments arguments = call.arguments();
    spoiler.apply(arguments);
    const Report report = attempt_without_effect(trial, call, arguments, spoiler.what);
    if (report.code == SAMEBITS_OK)
      trial.fail({.kind = "bad arguments were accepted", .detail = spoiler.what});
    const auto says = [&](const std::string& text) {
      return report.message.find(text) != std::string::npos;
    };
    if (says(spoiler.field) && says(spoiler.value)) continue;
    trial.fail(
        {.kind = "a refusal does not name the field and its value",
         .detail = spoiler.what,
         .expected = fmt::format("a message with {:?} and {:?}", spoiler.field, spoiler.value),
         .actual = report.message});
  }
}

void expect_empty_batch_accepted(Trial& trial, const Call& call) {
  Arguments arguments = call.arguments();
  for (auto& [name, tensor] : arguments.tensors) tensor.shape[0] = 0;
  const Report report = attempt_without_effect(trial, call, arguments, "a batch of no rows");
  if (report.code != SAMEBITS_OK)
    trial.fail({.kind = "an empty batch was refused", .detail = report.message});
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
  Buffer status(trial.space(), kInt32, 1, 1);
  status.poison(0);
  Arguments arguments = call.arguments();
  if (pass_status) arguments.tensors["status"] = status.vector();
  const Report report = trial.enqueue(arguments);
  trial.wait();
  expect_a_top_k(subject, batch, {call.result(), report});

  const bool has_bad =
      std::ranges::any_of(batch.rows, [&](const Row& row) { return is_bad(subject.spec(), row); });
  const auto expected = static_cast<int32_t>(pass_status && has_bad ? kStatusBadWindow : 0);
  if (const int32_t actual = status.read()[0]; actual != expected) {
    trial.fail({.kind = "the status word is wrong",
                .element = "status",
                .expected = fmt::format("{:#010x}", expected),
                .actual = fmt::format("{:#010x}", static_cast<uint32_t>(actual))});
  }
}

}  // namespace

bool check_reject(Subject& subject) {
  const Batch& step = subject.enter(0);
  const Batch sound = {{step.rows.begin(), step.rows.begin() + step.next_n}, step.next_n};
  const Call call = subject.prepare(sound, subject.setup());
  expect_refusals(subject, call);
  expect_empty_batch_accepted(subject.trial(), call);

  const Batch bad = with_bad_metadata(subject.spec(), sound);
  expect_defined_result(subject, bad, false);
  if (!subject.spec().is_decode()) {
    expect_defined_result(subject, bad, true);
    expect_defined_result(subject, sound, true);
  }
  return true;
}

}  // namespace samebits::harness::topk

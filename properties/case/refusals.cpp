#include "properties/case/refusals.h"

#include <fmt/core.h>

#include <algorithm>

namespace samebits::harness {
namespace {

Report attempt_and_wait(Trial& trial, const Arguments& arguments) {
  Report report = trial.attempt(arguments);
  trial.wait();
  return report;
}

}  // namespace

Spoiler resized(const std::string& tensor, size_t axis, int64_t size) {
  return {fmt::format("{}.shape[{}] = {}", tensor, axis, size), tensor, std::to_string(size),
          [=](Arguments& call) { call.tensors.at(tensor).shape[axis] = size; }};
}

Spoiler with_option(const std::string& name, int64_t value) {
  return {fmt::format("{} = {}", name, value), name, std::to_string(value),
          [=](Arguments& call) { call.options[name] = value; }};
}

void add_tensor_spoilers(const std::string& name, bool is_optional,
                         std::vector<Spoiler>& spoilers) {
  const auto add = [&](const char* what, const std::function<void(Tensor&)>& change) {
    spoilers.push_back({fmt::format("{} {}", name, what), name, "",
                        [=](Arguments& call) { change(call.tensors.at(name)); }});
  };
  add("of float64", [](Tensor& tensor) { tensor.dtype = {kDLFloat, 64, 1}; });
  add("at an odd address", [](Tensor& tensor) {
    tensor.data = static_cast<char*>(tensor.data) + 1;
    if (tensor.dtype.bits == 8) tensor.dtype = kInt32;  // No address is odd for bytes.
  });
  add("with no axes", [](Tensor& tensor) { tensor.shape = tensor.strides = {}; });
  if (!is_optional) add("at null", [](Tensor& tensor) { tensor.data = nullptr; });
}

void expect_refusals(Trial& trial, const Arguments& valid, const std::vector<Spoiler>& spoilers,
                     const Buffer& out) {
  const Allocation before = out.snapshot();
  for (const Spoiler& spoiler : spoilers) {
    Arguments arguments = valid;
    spoiler.apply(arguments);
    const Report report = attempt_and_wait(trial, arguments);
    if (report.code == SAMEBITS_OK) {
      trial.fail({.kind = "bad arguments were accepted", .detail = spoiler.what});
    }
    // C++ knows the tensor conv_weight as the member conv.weight.
    std::string message = report.message;
    std::ranges::replace(message, '.', '_');
    if (message.contains(spoiler.field) && message.contains(spoiler.value)) continue;
    trial.fail(
        {.kind = "a refusal does not name the field and its value",
         .detail = spoiler.what,
         .expected = fmt::format("a message with {:?} and {:?}", spoiler.field, spoiler.value),
         .actual = report.message});
  }
  if (out.first_change_since(before)) trial.fail({.kind = "a refused call wrote output"});
}

void expect_empty_batch_accepted(Trial& trial, const Arguments& empty, const Buffer& out) {
  const Allocation before = out.snapshot();
  const Report report = attempt_and_wait(trial, empty);
  if (out.first_change_since(before)) trial.fail({.kind = "an empty batch wrote output"});
  if (report.code != SAMEBITS_OK) {
    trial.fail({.kind = "an empty batch was refused", .detail = report.message});
  }
}

StatusWord::StatusWord(Trial& trial) : trial_(trial), word_(trial.space(), kInt32, 1, 1) {
  word_.poison(0);
}

void StatusWord::expect(uint32_t expected) const {
  const auto actual = static_cast<uint32_t>(word_.read()[0]);
  if (actual == expected) return;
  trial_.fail({.kind = "the status word is wrong",
               .element = "status",
               .expected = fmt::format("{:#010x}", expected),
               .actual = fmt::format("{:#010x}", actual)});
}

}  // namespace samebits::harness

#include "properties/recurrent/recording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace samebits::harness::recurrent {
namespace {

/// With the pools, whose lines are slots.
std::vector<Operand> stored_operands(const Spec& spec) {
  const Geometry& geometry = spec.geometry;
  std::vector<Operand> operands = operands_of(spec);
  if (spec.has_scan()) {
    operands.push_back({"state",
                        Role::kState,
                        geometry.state_dtype,
                        {geometry.heads, geometry.value_dim, geometry.key_dim}});
  }
  if (spec.has_conv()) {
    operands.push_back({"conv_state",
                        Role::kWindow,
                        spec.conv_state_dtype(),
                        {spec.in_channels(), geometry.width - 1}});
  }
  return operands;
}

bool has_lines(const Operand& operand) {
  return operand.is_per_token() || operand.role >= Role::kState;
}

/// The first of a request's lines in an operand, and their number.
std::pair<int, int> lines_in(const Operand& operand, const Recorded& recorded) {
  if (operand.is_per_token()) return {recorded.first, recorded.tokens};
  const int line = operand.role == Role::kState ? recorded.state : recorded.window;
  return {std::max(line, 0), line < 0 ? 0 : 1};
}

std::span<const std::byte> bytes_of(const Spec& spec, const Operand& operand, int first,
                                    int count) {
  size_t line = size_of(operand.dtype);
  for (const int64_t size : operand.shape) line *= size;
  return spec.recording->find(operand.name)->bytes.subspan(first * line, count * line);
}

std::optional<Problem> operand_problem(const Spec& spec, const Operand& operand) {
  const StoredTensor* stored = spec.recording->find(operand.name);
  if (stored == nullptr) return Problem{"tensors", fmt::format("lacks {}", operand.name)};
  std::vector<int64_t> shape = operand.shape;
  if (has_lines(operand)) shape.insert(shape.begin(), stored->shape.empty() ? 0 : stored->shape[0]);
  if (stored->shape != shape || stored->float_type() != operand.dtype) {
    return Problem{"tensors",
                   fmt::format("has {} as {} [{}], but the geometry needs {} [{}]", operand.name,
                               name_of(stored->float_type()), fmt::join(stored->shape, ", "),
                               name_of(operand.dtype), fmt::join(shape, ", "))};
  }
  for (size_t index = 0; has_lines(operand) && index < spec.requests.size(); ++index) {
    const auto [first, count] = lines_in(operand, spec.requests[index].recorded);
    if (int64_t{first} + count <= shape[0]) continue;
    return Problem{fmt::format("requests[{}].recorded", index),
                   fmt::format("reaches past the {} lines of {}", shape[0], operand.name)};
  }
  return {};
}

}  // namespace

Recording::Recording(const std::filesystem::path& path) : file_(path) {
  for (const char* name : {"x", "q", "k", "v", "z", "a", "b", "c", "d", "dt", "a_log", "dt_bias",
                           "conv_weight", "conv_bias", "norm_weight", "state", "conv_state"}) {
    if (file_.has(name)) tensors_[name] = file_.get(name, stored_float_types());
  }
}

const StoredTensor* Recording::find(const std::string& name) const {
  return tensors_.contains(name) ? &tensors_.at(name) : nullptr;
}

void attach_recording(Spec& spec, const std::filesystem::path& folder) {
  spec.tensors = std::filesystem::absolute(folder / spec.tensors).string();
  spec.recording = std::make_shared<Recording>(spec.tensors);
}

std::optional<Problem> recording_problem(const Spec& spec) {
  if (!spec.recording) {
    const auto is_recorded = [](const Request& request) { return request.recorded != Recorded{}; };
    if (std::ranges::none_of(spec.requests, is_recorded)) return {};
    return Problem{"tensors", "is missing, but a request is recorded"};
  }
  for (const Operand& operand : stored_operands(spec)) {
    if (auto problem = operand_problem(spec, operand)) return problem;
  }
  return {};
}

Words recorded_lines(const Spec& spec, Role role, std::span<const int> lines) {
  const std::vector<Operand> operands = stored_operands(spec);
  const Operand& operand = *std::ranges::find(operands, role, &Operand::role);
  const size_t size = size_of(operand.dtype);
  Words words;
  for (const int line : lines) {
    const auto bytes = bytes_of(spec, operand, line, 1);
    for (size_t at = 0; at < bytes.size(); at += size)
      std::memcpy(&words.emplace_back(), &bytes[at], size);
  }
  return words;
}

Spec save_recording(Spec spec, const std::filesystem::path& path) {
  std::vector<int> used(spec.requests.size());
  for (const Step& step : spec.steps) {
    for (const Row& row : step.rows) {
      if (row.request >= 0) used[row.request] += row.tokens;
    }
  }
  const std::vector<Operand> operands = stored_operands(spec);
  std::map<std::string, std::vector<std::byte>> bytes;
  std::map<std::string, int> lines;
  for (size_t index = 0; index < spec.requests.size(); ++index) {
    Recorded& recorded = spec.requests[index].recorded;
    recorded.tokens = std::min(recorded.tokens, used[index]);
    const Recorded moved = {recorded.tokens > 0 ? lines[operands[0].name] : 0, recorded.tokens,
                            recorded.state < 0 ? -1 : lines["state"],
                            recorded.window < 0 ? -1 : lines["conv_state"]};
    for (const Operand& operand : operands) {
      if (!has_lines(operand)) continue;
      const auto [first, count] = lines_in(operand, recorded);
      std::ranges::copy(bytes_of(spec, operand, first, count),
                        std::back_inserter(bytes[operand.name]));
      lines[operand.name] += count;
    }
    recorded = moved;
  }
  std::map<std::string, StoredTensor> tensors;
  for (const Operand& operand : operands) {
    StoredTensor& tensor = tensors[operand.name] = *spec.recording->find(operand.name);
    if (!has_lines(operand)) continue;
    tensor.shape[0] = lines[operand.name];
    tensor.bytes = bytes[operand.name];
  }
  write_safetensors(path, tensors);
  spec.tensors = path.filename().string();
  return spec;
}

}  // namespace samebits::harness::recurrent

#include "properties/recurrent/questions.h"

#include <algorithm>
#include <map>

namespace samebits::harness::recurrent {
namespace {

std::vector<float> widened(const Words& words, DType dtype) {
  std::vector<float> values(words.size());
  std::ranges::transform(words, values.begin(),
                         [&](uint32_t word) { return recurrent::widened(word, dtype); });
  return values;
}

/// Empty for a role that the operator lacks.
std::vector<float> values_of(const std::vector<Operand>& operands,
                             const std::map<Role, Words>& read, Role role) {
  const auto operand = std::ranges::find(operands, role, &Operand::role);
  return operand == operands.end() ? std::vector<float>{} : widened(read.at(role), operand->dtype);
}

}  // namespace

std::vector<Question> questions_of(const Trace& trace) {
  std::vector<Question> questions;
  std::map<int, const States*> kept;
  for (const RowTrace& row : trace.rows) {
    const int owner = row.row.turn.request;
    if (owner < 0) continue;
    if (row.row.is_arrival) kept[owner] = &row.arrival;
    questions.push_back({&row, row.row.has_state ? kept.at(owner) : nullptr});
    if (!row.saves.empty() && row.row.saves.back().is_kept) kept[owner] = &row.saves.back();
  }
  return questions;
}

oracle::Layer layer_of(const Spec& spec, const Trace& trace) {
  const Geometry& geometry = spec.geometry;
  const Options& options = spec.options;
  const std::vector<Operand> operands = operands_of(spec);
  const auto parameter = [&](Role role) { return values_of(operands, trace.parameters, role); };
  oracle::Layer layer = {.dtype = geometry.dtype,
                         .state_dtype = geometry.state_dtype,
                         .heads = static_cast<size_t>(geometry.heads),
                         .groups = static_cast<size_t>(geometry.groups),
                         .value_dim = static_cast<size_t>(geometry.value_dim),
                         .key_dim = static_cast<size_t>(geometry.key_dim),
                         .width = static_cast<size_t>(spec.has_conv() ? geometry.width : 0),
                         .silu = options.silu,
                         .conv_weight = parameter(Role::kConvWeight),
                         .conv_bias = parameter(Role::kConvBias),
                         .l2_norm = options.l2_norm,
                         .double_beta = options.double_beta,
                         .scale = static_cast<float>(options.scale),
                         .softplus = !options.prepared_gates,
                         .rate = parameter(Role::kRate),
                         .dt_bias = parameter(Role::kDtBias),
                         .d = parameter(Role::kD),
                         .norm_size = static_cast<size_t>(spec.has_norm() ? spec.norm_size() : 0),
                         .gate_first = spec.gates_first(),
                         .epsilon = spec.norm_epsilon(),
                         .norm_weight = parameter(Role::kNormWeight)};
  if (spec.has_scan()) layer.rule = spec.is_gdn() ? oracle::Rule::kGdn : oracle::Rule::kMamba2;
  if (options.dt_min != -Options::kNoLimit) layer.dt_min = static_cast<float>(options.dt_min);
  if (options.dt_max != Options::kNoLimit) layer.dt_max = static_cast<float>(options.dt_max);
  return layer;
}

oracle::Row row_of(const Spec& spec, const Question& question) {
  const RowTrace& trace = *question.trace;
  const std::vector<Operand> operands = operands_of(spec);
  const auto input = [&](Role role) { return values_of(operands, trace.inputs, role); };
  oracle::Row row = {{input(Role::kQuery), input(Role::kKey), input(Role::kValue), input(Role::kZ),
                      input(Role::kA), input(Role::kB)},
                     static_cast<size_t>(trace.row.turn.tokens),
                     trace.row.turn.kind == RowKind::kPrefill,
                     input(Role::kX)};
  if (question.initial != nullptr) {
    row.window = widened(question.initial->window, spec.conv_state_dtype());
    row.state = widened(question.initial->state, spec.geometry.state_dtype);
  }
  for (const Saved& saved : trace.row.saves) row.cuts.push_back(saved.cut);
  return row;
}

}  // namespace samebits::harness::recurrent

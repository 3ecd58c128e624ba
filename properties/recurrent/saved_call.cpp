#include "properties/recurrent/saved_call.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "properties/errors.h"
#include "properties/format/files.h"
#include "properties/recurrent/operands.h"
#include "properties/recurrent/saved_rows.h"

namespace samebits::harness::recurrent {
namespace {

int size_at(const LiveCall& call, const std::string& name, size_t axes, size_t axis) {
  return static_cast<int>(std::min<int64_t>(call.tensor(name, axes).shape[axis], INT32_MAX));
}

void read_geometry(const LiveCall& call, Spec& spec) {
  Geometry& geometry = spec.geometry;
  geometry.weight_dtype = geometry.dtype = call.dtype_of("out");
  if (spec.has_conv()) {
    geometry.width = size_at(call, "conv_weight", 2, 1);
    geometry.f32_conv_state = call.dtype_of("conv_state") == DType::kF32;
  }
  if (spec.op() == Op::kConv1d) {
    const int channels = size_at(call, "x", 2, 1);
    geometry.heads = std::gcd(channels, 64);
    geometry.value_dim = channels / geometry.heads;
    return;
  }
  const char* sized = spec.has_scan() ? "state" : "x";
  geometry.heads = size_at(call, sized, spec.has_scan() ? 4 : 3, 1);
  geometry.value_dim = size_at(call, sized, spec.has_scan() ? 4 : 3, 2);
  if (!spec.has_scan()) return;
  geometry.state_dtype = call.dtype_of("state");
  geometry.key_dim = size_at(call, "state", 4, 3);
  geometry.groups = spec.is_layer()
                        ? static_cast<int>(size_at(call, "x", 2, 1) - spec.out_channels()) /
                              std::max(2 * geometry.key_dim, 1)
                        : size_at(call, spec.is_gdn() ? "k" : "b", 3, 1);
}

void read_options(const LiveCall& call, Spec& spec) {
  Options& options = spec.options;
  const auto flag = [&](const char* name, bool usual) {
    return call.number(name, usual ? 1 : 0) != 0;
  };
  const auto limit = [&](const char* name, double usual) {
    return std::clamp(call.number(name, usual), -Options::kNoLimit, Options::kNoLimit);
  };
  if (spec.has_scan()) options.numerics = call.choice("numerics", Numerics::kChunked);
  options.conv_bias = !spec.has_conv() || call.has("conv_bias");
  options.silu = flag("silu", true);
  options.l2_norm = flag("l2_norm", true);
  options.double_beta = flag("double_beta", false);
  options.prepared_gates = spec.is_gdn() ? !call.has("a_log") : !flag("softplus", true);
  options.dt_bias = !spec.has_scan() || call.has("dt_bias");
  options.d = !spec.is_mamba2() || call.has("d");
  options.z = spec.op() == Op::kMamba2 && call.has("z");
  options.dt_min = limit("dt_min", -Options::kNoLimit);
  options.dt_max = limit("dt_max", Options::kNoLimit);
  // Defaults stay defaults, for the sake of a target that takes no options.
  const double scale = call.number("scale", 0);
  if (static_cast<float>(scale) != static_cast<float>(1 / std::sqrt(spec.geometry.key_dim)))
    options.scale = scale;
  if (!spec.has_norm()) return;
  options.gate_first = !spec.is_layer() && flag("gate_first", false);
  if (flag("gate_first", spec.gates_first()) != spec.gates_first())
    throw InputError("gate_first is not that of the layer's models, which a case cannot say");
  const double epsilon = call.number("epsilon", spec.norm_epsilon());
  if (static_cast<float>(epsilon) != spec.norm_epsilon()) options.epsilon = epsilon;
  options.shared_norm_weight =
      spec.is_layer() || size_at(call, "norm_weight", 1, 0) == spec.norm_size();
}

/// Of a tensor of tokens by heads, whose heads may have gaps between them.
OwnView token_view(LiveCall& call, const std::string& name) {
  const auto& [data, dtype, shape, strides] = call.tensor(name, 3);
  const int64_t step = shape[2] > 1 ? strides[2] : 1;
  const int64_t pitch = shape[1] > 1 && step > 0 ? strides[1] / step : shape[2];
  const bool is_regular = shape[1] == 1 || pitch * step == strides[1];
  if (!is_regular || pitch < shape[2] || pitch - shape[2] > kMaxGap) {
    call.note_lost_strides(name);
    return {name};
  }
  return {name, call.view_of(name, shape[0], shape[1] * pitch, strides[0], step),
          static_cast<int>(pitch - shape[2])};
}

void read_layout(LiveCall& call, Spec& spec) {
  Layout& layout = spec.layout;
  const auto add = [&](const OwnView& own) {
    if (own != OwnView{own.tensor}) layout.own.push_back(own);
  };
  std::vector<Operand> operands = operands_of(spec);
  operands.push_back({"out", Role::kX, spec.geometry.dtype, out_shape_of(spec)});
  for (const Operand& operand : operands) {
    const std::string& name = operand.name;
    static_cast<void>(call.tensor(name, operand.shape.size() + (operand.is_per_token() ? 1 : 0)));
    const bool has_heads = operand.is_per_token() && operand.shape.size() == 2;
    add(has_heads ? token_view(call, name) : OwnView{name, call.view_of(name)});
  }
  for (const std::string name : {"state", "snapshots", "conv_state", "conv_snapshots"}) {
    if (!call.has(name)) continue;
    const bool is_conv = name.starts_with("conv");
    const Tensor& pool = call.tensor(name, is_conv ? 3 : 4);
    const int64_t size =
        is_conv ? spec.in_channels() * (spec.geometry.width - 1) : spec.state_size();
    add({name, call.view_of(name, pool.shape[0], size, std::max(pool.strides[0], size), 1)});
    if (name == "conv_state") layout.conv_channels_last = pool.strides[1] == 1 && pool.shape[2] > 1;
  }
  for (const char* name : {"offsets", "read_slots", "write_slots", "has_state", "is_prefill",
                           "snapshot_slots", "snapshot_positions", "conv_slots", "conv_offsets"}) {
    if (call.has(name)) add({name, call.view_of(name)});
  }
  layout.wide_offsets = call.has("offsets") && call.tensor("offsets", 1).dtype.bits == 64;
}

Row row_for(const SavedRow& saved, int request) {
  Row row = {request, saved.is_prefill ? RowKind::kPrefill : RowKind::kDecode,
             saved.end - saved.begin};
  for (const auto& [position, slot] : saved.snapshots) row.snapshots.push_back(position);
  const bool saves_every_token =
      std::ssize(row.snapshots) == row.tokens && row.tokens > 0 && row.snapshots[0] == 1;
  if (saved.write_slot < 0 && !saved.is_prefill && saves_every_token)
    return {request, RowKind::kVerify, row.tokens, row.tokens};
  row.move = saved.write_slot != saved.read_slot;
  return row;
}

/// Each row's window, from its own offset.
void keep_windows(LiveCall& call, const Spec& spec, const std::vector<const SavedRow*>& rows) {
  Tensor window = call.tensor("conv_state", 3);
  window.shape = {1, window.shape[1], spec.geometry.width - 1};
  std::vector<Tensor> windows(rows.size(), window);
  for (size_t index = 0; index < rows.size(); ++index) {
    windows[index].advance(rows[index]->conv_slot * window.strides[0] +
                           rows[index]->conv_offset * window.strides[2]);
  }
  call.keep_lines("conv_state", window, windows);
}

void keep_states(LiveCall& call, const std::vector<const SavedRow*>& rows) {
  Tensor state = call.tensor("state", 4);
  state.shape[0] = 1;
  std::vector<Tensor> states(rows.size(), state);
  for (size_t index = 0; index < rows.size(); ++index)
    states[index].advance(rows[index]->read_slot * state.strides[0]);
  call.keep_lines("state", state, states);
}

void add_step(LiveCall& call, const std::vector<SavedRow>& rows, int tokens, Spec& spec) {
  std::map<int, int> readers;
  for (const SavedRow& row : rows) ++readers[row.read_slot];
  std::map<int, int> numbers;
  for (const auto& [slot, count] : readers) {
    if (slot >= 0) numbers[slot] = static_cast<int>(numbers.size()) + spec.serving.pad_slot + 1;
  }
  Step& step = spec.steps.emplace_back();
  if (!rows.empty() && rows[0].begin > 0)
    step.rows.push_back({-1, RowKind::kPrefill, rows[0].begin});
  std::vector<const SavedRow*> resumed;
  for (const SavedRow& row : rows) {
    if (row.read_slot < 0) {
      step.rows.push_back({-1, RowKind::kPrefill, row.end - row.begin});
      continue;
    }
    step.rows.push_back(row_for(row, static_cast<int>(spec.requests.size())));
    const int line = row.has_state ? static_cast<int>(resumed.size()) : -1;
    const int slot = numbers.at(row.read_slot);
    const bool shares = row.has_state && readers[row.read_slot] > 1;
    spec.requests.push_back(
        {.resumed = row.has_state,
         .prefix = shares ? slot + 1 : 0,
         .slot = shares ? -1 : slot,
         .recorded = {row.begin, row.end - row.begin, spec.has_scan() ? line : -1,
                      spec.has_conv() ? line : -1}});
    if (row.has_state) resumed.push_back(&row);
  }
  step.spare_tokens = tokens - (rows.empty() ? 0 : rows.back().end);
  if (spec.has_scan()) keep_states(call, resumed);
  if (spec.has_conv()) keep_windows(call, spec, resumed);
}

void read_serving(const LiveCall& call, Serving& serving) {
  if (call.has("snapshots") || call.has("conv_snapshots"))
    serving.speculation = Speculation::kCommit;
  if (call.has("conv_slots") || call.has("conv_offsets"))
    serving.speculation = Speculation::kWindow;
  serving.pad_slot = std::clamp(call.whole_number("pad_slot", -1), -1, 0);
  serving.longest_row = std::min(call.whole_number("longest_row", 0), kMaxStepTokens);
}

}  // namespace

void save_call(LiveCall& call, const std::filesystem::path& path) {
  if (call.has("log") || call.has("is_verify"))
    throw InputError(
        "a case cannot hold a log; flush it, and save the call without log and is_verify");
  Spec spec;
  spec.header.op = call.op();
  read_geometry(call, spec);
  read_options(call, spec);
  read_serving(call, spec.serving);
  read_layout(call, spec);
  for (const Operand& operand : operands_of(spec)) call.keep(operand.name);
  const int tokens = size_at(call, "out", spec.has_conv() ? 2 : 3, 0);
  if (spec.has_batch()) {
    const std::vector<SavedRow> rows = rows_of(call);
    spec.breach = breach_in(rows, call, spec);
    if (spec.breach.empty()) add_step(call, rows, tokens, spec);
  } else {
    spec.requests = {{.recorded = {0, tokens}}};
    spec.steps = {{{{0, RowKind::kPrefill, tokens}}}};
  }
  spec.header.note = call.note();
  spec.tensors = tensors_beside(path).filename().string();
  call.save(tensors_beside(path));
  replace_file(path, spec_json(spec, true));
}

}  // namespace samebits::harness::recurrent

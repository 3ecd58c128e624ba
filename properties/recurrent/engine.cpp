#include "properties/recurrent/engine.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "properties/recurrent/recording.h"

namespace samebits::harness::recurrent {
namespace {

void append_tokens(const ScheduledRow& row, std::vector<int>& lines) {
  for (int token = 0; token < row.turn.tokens; ++token) lines.push_back(row.begin + token);
}

/// `history` columns from `offset` on, of a slot of [channels, columns].
Words window_in(Words slot, size_t columns, size_t offset, size_t history) {
  if (columns == history) return slot;
  Words window;
  window.reserve(slot.size());
  for (size_t first = offset; first < slot.size(); first += columns) {
    window.insert(window.end(), &slot[first], &slot[first] + history);
  }
  return window;
}

}  // namespace

Engine::Engine(Trial& trial, const Spec& spec, const History& history, const Setup& setup)
    : trial_(trial),
      spec_(spec),
      setup_(setup),
      schedule_(schedule_of(spec, history, setup.slot_shuffle, setup.numerics, setup.logging)),
      storage_(trial.space(), spec, setup.layout, schedule_, setup.poison, setup.state_layout),
      operands_(operands_of(spec)) {
  set_options();
  trial.space().together([&] { fill_parameters(); });
  const auto plan = trial.plan(arguments(schedule_.padded(schedule_.calls.front())));
  if (plan && plan->workspace_bytes > 0)
    shared_.workspace = storage_.add_workspace(plan->workspace_bytes);
}

void Engine::set_options() {
  const Options& options = spec_.options;
  const auto set = [&](const char* name, bool applies, const auto& value) {
    if (applies) shared_.options[name] = value;
  };
  const auto flag = [](bool value) { return int64_t{value ? 1 : 0}; };
  shared_.op = spec_.header.op;
  set("pad_slot", spec_.has_batch(), int64_t{schedule_.pad_slot});
  set("longest_row", spec_.has_batch(), int64_t{setup_.longest_row});
  set("silu", spec_.has_conv(), flag(options.silu));
  set("numerics", spec_.has_scan(), std::string(name_of(setup_.numerics)));
  set("l2_norm", spec_.is_gdn(), flag(options.l2_norm));
  set("double_beta", spec_.is_gdn(), flag(options.double_beta));
  set("scale", spec_.is_gdn() && options.scale != 0, options.scale);
  set("softplus", spec_.is_mamba2(), flag(!options.prepared_gates));
  set("dt_min", spec_.is_mamba2() && options.dt_min != -Options::kNoLimit, options.dt_min);
  set("dt_max", spec_.is_mamba2() && options.dt_max != Options::kNoLimit, options.dt_max);
  set("gate_first", spec_.has_norm(), flag(spec_.gates_first()));
  set("epsilon", spec_.has_norm(), double{spec_.norm_epsilon()});
}

void Engine::fill(Role role, DType dtype, const Tensor& tensor,
                  std::span<const Source> sources) const {
  std::vector<Source> generated;
  std::vector<int> lines;
  std::vector<int> recorded;
  for (const Source& source : sources) {
    if (source.recorded < 0) {
      generated.push_back(source);
    } else {
      lines.push_back(source.line);
      recorded.push_back(source.recorded);
    }
  }
  generate(trial_.space(), spec_, role, dtype, tensor, generated, setup_.gives_decays);
  if (!lines.empty())
    write_lines(trial_.space(), tensor, lines, recorded_lines(spec_, role, recorded));
}

void Engine::fill_parameters() {
  const std::array source = {
      Source{.seed = spec_.weights.seed, .recorded = spec_.recording ? 0 : -1}};
  for (const Operand& operand : operands_) {
    if (operand.is_per_token()) continue;
    Tensor line = storage_.tensors().at(operand.name);
    line.shape.insert(line.shape.begin(), 1);
    line.strides.insert(line.strides.begin(), 0);
    fill(operand.role, operand.dtype, line, source);
  }
}

void Engine::fill_tokens(const Call& call) {
  std::vector<Source> sources;
  for (const ScheduledRow& row : call.rows) {
    if (row.turn.request < 0) continue;
    const Owner& owner = schedule_.owners[row.turn.request];
    for (int token = 0; token < row.turn.tokens; ++token) {
      const int position = row.turn.first + token;
      sources.push_back({row.begin + token, owner.seed, position, row.turn.salt, owner.values,
                         position < owner.recorded.tokens ? owner.recorded.first + position : -1});
    }
  }
  for (const Operand& operand : operands_) {
    if (!operand.is_per_token()) continue;
    fill(operand.role, operand.dtype, storage_.tensors().at(operand.name), sources);
  }
}

void Engine::fill_arrivals(const Call& call) {
  std::vector<Source> states;
  std::vector<Source> windows;
  for (const ScheduledRow& row : call.rows) {
    if (!row.is_arrival) continue;
    const Owner& owner = schedule_.owners[row.turn.request];
    Source source = {row.initial.slot, owner.seed, 0, 0, owner.values};
    if (owner.prefix > 0) source = {row.initial.slot, static_cast<uint32_t>(owner.prefix), 0, -1};
    source.recorded = owner.recorded.state;
    states.push_back(source);
    source.line = row.initial.conv_slot;
    source.recorded = owner.recorded.window;
    windows.push_back(source);
  }
  if (states.empty()) return;
  if (spec_.has_scan()) {
    fill(Role::kState, spec_.geometry.state_dtype, slots_of(storage_.tensors().at("state")),
         states);
  }
  if (schedule_.logging.is_on) {
    const Tensor& log = storage_.tensors().at("log");
    const auto slots =
        states | std::views::transform(&Source::line) | std::ranges::to<std::vector>();
    write_lines(trial_.space(), log, slots, Words(slots.size() * log.shape[1]));
  }
  if (spec_.has_conv()) {
    Tensor pool = storage_.tensors().at("conv_state");
    pool.shape[2] = spec_.geometry.width - 1;
    fill(Role::kWindow, spec_.conv_state_dtype(), pool, windows);
  }
}

void Engine::load(const Call& call) {
  trial_.at_step(call.step);
  storage_.poison_call_buffers();
  trial_.space().together([&] {
    fill_tokens(call);
    if (!spec_.has_batch()) return;
    fill_arrivals(call);
    write_tables(call);
  });
}

void Engine::write_tables(const Call& call) {
  for (const auto& [name, table] : tables_of(schedule_, call)) {
    const auto found = storage_.tensors().find(name);
    if (found == storage_.tensors().end()) continue;
    const size_t lines = name == "offsets" ? call.offsets.size() : call.rows.size();
    write_lines(trial_.space(), found->second, first_lines(static_cast<int64_t>(lines)),
                table.words);
  }
}

Arguments Engine::arguments(const Call& call) const {
  Arguments arguments = shared_;
  arguments.tensors = storage_.tensors();
  for (auto& [name, tensor] : arguments.tensors) {
    if (name != "log" && (tensor.dtype.code == kDLInt || tensor.dtype.code == kDLUInt)) {
      tensor.shape[0] = std::ssize(call.rows) + (name == "offsets" ? 1 : 0);
    }
  }
  arguments.tensors.at("out").shape[0] = call.tokens;
  for (const Operand& operand : operands_) {
    if (operand.is_per_token()) arguments.tensors.at(operand.name).shape[0] = call.tokens;
  }
  for (const char* name :
       {"workspace", "accepted", "slots", "accepted_drafts", "draft_slots", "flush_slots"})
    arguments.tensors.erase(name);
  for (const char* name : {"state", "snapshots"}) {
    if (setup_.state_layout == StateLayout::kVK || !arguments.tensors.contains(name)) continue;
    Tensor& pool = arguments.tensors.at(name);
    std::swap(pool.shape[2], pool.shape[3]);
    std::swap(pool.strides[2], pool.strides[3]);
  }
  if (setup_.status) arguments.tensors["status"] = *setup_.status;
  return arguments;
}

Arguments Engine::follow_up(const char* op, const Call& call, const std::vector<std::string>& pools,
                            const std::map<std::string, std::string>& lists) const {
  Arguments next = arguments(call);
  next.op = op;
  next.workspace = {};
  std::erase_if(next.options, [](const auto& option) { return option.first != "pad_slot"; });
  std::erase_if(next.tensors, [&](const auto& tensor) {
    return tensor.first != "status" && !contains(pools, tensor.first);
  });
  for (const auto& [name, stored] : lists) {
    next.tensors[name] = storage_.tensors().at(stored);
    next.tensors[name].shape = {std::ssize(call.rows)};
  }
  return next;
}

std::vector<Arguments> Engine::follow_ups(const Call& call) const {
  std::vector<Arguments> calls;
  const auto add_flush = [&] {
    if (schedule_.logging.flush_period > 0)
      calls.push_back(follow_up(kFlush, call, {"state", "log"}, {{"slots", "flush_slots"}}));
  };
  if (schedule_.accepts) {
    if (schedule_.logging.flushes_before_accepting) add_flush();
    calls.push_back(follow_up(kAccept, call, {"state", "log", "conv_state"},
                              {{"accepted", "accepted_drafts"}, {"slots", "draft_slots"}}));
    calls.back().options["conv_width"] = spec_.geometry.width;
  }
  if (schedule_.commits && spec_.has_batch()) {
    calls.push_back(
        follow_up(kCommit, call,
                  {"snapshot_slots", "state", "snapshots", "log", "conv_state", "conv_snapshots"},
                  {{"accepted", "accepted"}, {"slots", "slots"}}));
  }
  add_flush();
  return calls;
}

void Engine::enqueue_step(const Call& call) {
  report_ = trial_.enqueue(arguments(call));
  for (const Arguments& next : follow_ups(call)) {
    if (next.op == kAccept) trial_.enqueue(next);
  }
}

void Engine::enqueue(const Call& call, int stream) {
  report_ = trial_.enqueue(arguments(call), stream);
  for (const Arguments& next : follow_ups(call)) trial_.enqueue(next, stream);
}

Reading Engine::read_tokens(const std::string& name, const std::vector<RowTrace>& traces) const {
  std::vector<int> lines;
  for (const RowTrace& trace : traces) append_tokens(trace.row, lines);
  return {trial_.space(), storage_.tensors().at(name), lines};
}

Engine::Pools Engine::read_states(const std::vector<Home>& homes) const {
  Pools pools;
  for (const bool is_conv : {false, true}) {
    for (const bool is_second : {false, true}) {
      const std::string name = pool_name(is_conv, is_second);
      if (!storage_.tensors().contains(name)) continue;
      std::vector<int> lines;
      for (const Home& home : homes) {
        const int slot = is_conv ? home.conv_slot : home.slot;
        if (home.in_second_pool == is_second && slot >= 0) lines.push_back(slot);
      }
      pools.try_emplace(name, trial_.space(), slots_of(storage_.tensors().at(name)), lines);
    }
  }
  return pools;
}

States Engine::take_states(Pools& pools, const Home& home) const {
  States states;
  if (spec_.has_scan() && home.slot >= 0) {
    states.state = pools.at(pool_name(false, home.in_second_pool)).take(1);
  }
  if (spec_.has_conv() && home.conv_slot >= 0) {
    const std::string name = pool_name(true, home.in_second_pool);
    states.window = window_in(pools.at(name).take(1), storage_.tensors().at(name).shape[2],
                              home.conv_offset, spec_.geometry.width - 1);
  }
  return states;
}

std::vector<RowTrace> Engine::start_traces(const Call& call, const std::vector<int>& rows,
                                           bool with_inputs) const {
  std::vector<RowTrace> traces;
  std::vector<Home> arrivals;
  for (const int index : rows) {
    const ScheduledRow& row = call.rows[index];
    traces.push_back({row, call.step, ""});
    arrivals.push_back(row.is_arrival ? row.initial : Home{});
  }
  if (!with_inputs) return traces;
  Pools pools;
  std::map<Role, Reading> inputs;
  trial_.space().together([&] {
    pools = read_states(arrivals);
    for (const Operand& operand : operands_) {
      if (operand.is_per_token()) inputs.emplace(operand.role, read_tokens(operand.name, traces));
    }
  });
  for (size_t index = 0; index < traces.size(); ++index) {
    RowTrace& trace = traces[index];
    trace.arrival = take_states(pools, arrivals[index]);
    for (auto& [role, input] : inputs) trace.inputs[role] = input.take(trace.row.turn.tokens);
  }
  return traces;
}

void Engine::finish_traces(std::vector<RowTrace>& traces) const {
  std::vector<Home> homes;
  for (const RowTrace& trace : traces) {
    for (const Saved& saved : trace.row.saves) homes.push_back(saved.home);
  }
  Pools pools;
  std::vector<Reading> out;
  trial_.space().together([&] {
    pools = read_states(homes);
    out.push_back(read_tokens("out", traces));
  });
  for (RowTrace& trace : traces) {
    trace.kernel = report_.kernel;
    trace.origin = trial_.origin_of(storage_.tensors().at("out").data);
    trace.out = out[0].take(trace.row.turn.tokens);
    trace.saves.clear();
    for (const Saved& saved : trace.row.saves) {
      trace.saves.push_back(take_states(pools, saved.home));
      if (schedule_.logging.is_on && saved.is_kept && trace.row.flush_slot < 0)
        trace.saves.back().state.clear();  // Some of it may be in the log.
    }
  }
}

std::map<Role, Words> Engine::parameters() const {
  std::map<Role, Words> words;
  for (const Operand& operand : operands_) {
    if (operand.is_per_token()) continue;
    words[operand.role] = read_lines(trial_.space(), storage_.tensors().at(operand.name),
                                     first_lines(operand.shape[0]));
  }
  return words;
}

std::map<std::string, std::vector<int>> Engine::owned_lines(const Call& call) const {
  std::map<std::string, std::vector<int>> owned = {{"workspace", {0}}};
  for (const ScheduledRow& row : call.rows) {
    append_tokens(row, owned["out"]);
    for (const auto& [cut, home, is_kept] : row.saves) {
      const bool is_unmoved = is_kept && cut == 0 && home.slot == row.initial.slot;
      if (is_unmoved) continue;
      owned[pool_name(false, home.in_second_pool)].push_back(home.slot);
      if (home.conv_slot >= 0)
        owned[pool_name(true, home.in_second_pool)].push_back(home.conv_slot);
    }
    // An empty row that moves with no state writes zeros, which nobody reads.
    if (row.turn.request < 0) continue;
    if (row.logs_drafts || (row.turn.move && row.saves.size() == row.snapshot_slots.size())) {
      for (const char* pool : {"state", "conv_state"}) owned[pool].push_back(row.write_slot);
    }
    if (row.flush_slot >= 0) owned["state"].push_back(row.flush_slot);
  }
  owned["log"] = owned["state"];
  if (!spec_.has_batch()) owned["out"] = first_lines(call.tokens);
  std::erase_if(owned,
                [&](const auto& entry) { return !storage_.tensors().contains(entry.first); });
  return owned;
}

}  // namespace samebits::harness::recurrent

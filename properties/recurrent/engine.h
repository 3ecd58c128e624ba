// Plays a history against a target, as a serving engine would.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "properties/case/trial.h"
#include "properties/memory/elements.h"
#include "properties/recurrent/storage.h"
#include "properties/recurrent/values.h"

namespace samebits::harness::recurrent {

/// All that may differ between two runs that must agree.
struct Setup {
  Layout layout;
  int longest_row = 0;
  int slot_shuffle = 0;
  uint8_t poison = 0x7B;  ///< Finite and huge in every type, and out of range as a slot.
  std::optional<Tensor> status = {};
  StateLayout state_layout = StateLayout::kVK;
  bool gives_decays = false;
  Numerics numerics = Numerics::kRecurrent;
  Logging logging = {};
};

/// Empty where the operator, or the place, has none.
struct States {
  Words state;
  Words window;
};

/// One row's part of a call.
struct RowTrace {
  ScheduledRow row;
  int step = 0;
  std::string kernel;
  Origin origin = {};

  Words out = {};
  std::vector<States> saves = {};  ///< For each of `row.saves`.
  // Only where inputs were asked for.
  std::map<Role, Words> inputs = {};
  States arrival = {};
};

class Engine {
 public:
  Engine(Trial& trial, const Spec& spec, const History& history, const Setup& setup);

  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] const Storage& storage() const { return storage_; }

  /// Writes the call's metadata and inputs, and the states of the requests that arrive with it.
  void load(const Call& call);
  [[nodiscard]] Arguments arguments(const Call& call) const;
  /// The accept, commit and flush calls that the history has after the operator's.
  [[nodiscard]] std::vector<Arguments> follow_ups(const Call& call) const;
  /// Starts the operator, and then those.
  void enqueue(const Call& call, int stream = 0);
  /// The operator alone, but for the accept that drafts in a log cannot do without.
  void enqueue_step(const Call& call);
  [[nodiscard]] const Report& report() const { return report_; }

  /// Before the call: the traces of some of its rows, with what they read if `with_inputs`.
  [[nodiscard]] std::vector<RowTrace> start_traces(const Call& call, const std::vector<int>& rows,
                                                   bool with_inputs) const;
  /// After the call.
  void finish_traces(std::vector<RowTrace>& traces) const;
  [[nodiscard]] std::map<Role, Words> parameters() const;

  /// The lines of each tensor that the call may write.
  [[nodiscard]] std::map<std::string, std::vector<int>> owned_lines(const Call& call) const;

 private:
  using Pools = std::map<std::string, Reading>;

  void set_options();
  void fill(Role role, DType dtype, const Tensor& tensor, std::span<const Source> sources) const;
  void fill_parameters();
  void fill_tokens(const Call& call);
  void fill_arrivals(const Call& call);
  void write_tables(const Call& call);
  /// A call between steps, with those of `pools` that the engine has, and `lists` under new names.
  [[nodiscard]] Arguments follow_up(const char* op, const Call& call,
                                    const std::vector<std::string>& pools,
                                    const std::map<std::string, std::string>& lists) const;
  [[nodiscard]] Pools read_states(const std::vector<Home>& homes) const;
  /// For each of the homes that were read, in turn.
  States take_states(Pools& pools, const Home& home) const;
  [[nodiscard]] Reading read_tokens(const std::string& name,
                                    const std::vector<RowTrace>& traces) const;

  Trial& trial_;
  const Spec& spec_;
  Setup setup_;
  Schedule schedule_;
  Storage storage_;
  std::vector<Operand> operands_;
  Arguments shared_;  ///< The options and the workspace.
  Report report_;
};

}  // namespace samebits::harness::recurrent

// What bad arguments and bad device-side metadata get.
#include <fmt/core.h>

#include <set>

#include "properties/case/refusals.h"
#include "properties/recurrent/checks.h"

namespace samebits::harness::recurrent {
namespace {

void add_shape_spoilers(const std::string& name, const Tensor& tensor,
                        std::vector<Spoiler>& spoilers) {
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    // Other fields are sized by this one, and any of them may be blamed.
    if (name == "snapshot_slots" && axis == 1) continue;
    spoilers.push_back(resized(name, axis, -1));
  }
  if (name == "out" || name == "write_slots" || name == "z") {
    spoilers.push_back(resized(name, 0, tensor.shape[0] + 1));
  }
}

void add_state_spoilers(const Tensor& state, std::vector<Spoiler>& spoilers) {
  spoilers.push_back(resized("state", 3, kRecurrentMaxKeyDim + 4));
  spoilers.push_back({"numerics = fastest", "numerics", "fastest",
                      [](Arguments& call) { call.options["numerics"] = "fastest"; }});
  if (state.shape[2] == 1) return;
  spoilers.push_back({"a state of [K, V]", "state", "", [](Arguments& call) {
                        Tensor& pool = call.tensors.at("state");
                        pool.strides[2] = 1;
                        pool.strides[3] = pool.shape[2];
                      }});
}

std::vector<Spoiler> spoilers_for(const Spec& spec, const Arguments& valid) {
  const std::set<std::string> optional = {"write_slots",
                                          "has_state",
                                          "is_prefill",
                                          "snapshot_positions",
                                          "snapshots",
                                          "conv_snapshots",
                                          "conv_slots",
                                          "conv_offsets",
                                          "conv_bias",
                                          "a_log",
                                          "dt_bias",
                                          "d",
                                          "z"};
  std::vector<Spoiler> spoilers;
  for (const auto& [name, tensor] : valid.tensors) {
    add_tensor_spoilers(name, optional.contains(name), spoilers);
    add_shape_spoilers(name, tensor, spoilers);
  }
  spoilers.push_back({"out with a token stride of 0", "out", "0",
                      [](Arguments& call) { call.tensors.at("out").strides[0] = 0; }});
  if (spec.has_batch()) spoilers.push_back(with_option("longest_row", -1));
  if (spec.has_scan()) add_state_spoilers(valid.tensors.at("state"), spoilers);
  if (spec.has_conv()) spoilers.push_back(resized("conv_weight", 1, 5));
  if (spec.has_norm()) spoilers.push_back(with_option("epsilon", -1));
  if (spec.op() == Op::kConv1d) {
    spoilers.push_back({"out in place of x", "out", "",
                        [](Arguments& call) { call.tensors.at("out") = call.tensors.at("x"); }});
  }
  if (spec.op() == Op::kGdn || spec.op() == Op::kMamba2) {
    spoilers.push_back(resized(spec.is_gdn() ? "k" : "b", 1, spec.geometry.heads + 1));
  }
  if (valid.workspace.bytes > 0) {
    spoilers.push_back(
        {"no workspace", "workspace", "0", [](Arguments& call) { call.workspace.bytes = 0; }});
  }
  return spoilers;
}

std::vector<Spoiler> log_spoilers(const Arguments& valid) {
  const Tensor& log = valid.tensors.at("log");
  std::vector<Spoiler> spoilers = {resized("log", 0, log.shape[0] - 1),
                                   resized("log", 1, log.shape[1] - 1),
                                   {"a log that is aligned to 4 bytes", "log", "",
                                    [](Arguments& call) { call.tensors.at("log").advance(1); }},
                                   {"a log with a bf16 state", "", "bf16", [](Arguments& call) {
                                      call.tensors.at("state").dtype = {kDLBfloat, 16, 1};
                                    }}};
  add_tensor_spoilers("log", true, spoilers);
  if (valid.tensors.contains("is_verify")) {
    add_tensor_spoilers("is_verify", true, spoilers);
    spoilers.push_back({"is_verify with no log", "is_verify", "",
                        [](Arguments& call) { call.tensors.erase("log"); }});
  }
  return spoilers;
}

/// For commit, accept or flush, whose pools are optional.
std::vector<Spoiler> follow_up_spoilers(const Arguments& valid) {
  std::vector<Spoiler> spoilers;
  if (valid.tensors.contains("log")) spoilers = log_spoilers(valid);
  for (const auto& [name, tensor] : valid.tensors)
    add_tensor_spoilers(name, tensor.dtype.code != kDLInt || name == "log", spoilers);
  if (valid.tensors.contains("accepted"))
    spoilers.push_back(resized("accepted", 0, valid.tensors.at("accepted").shape[0] + 1));
  if (valid.tensors.contains("conv_state") && valid.options.contains("conv_width"))
    spoilers.push_back(with_option("conv_width", 5));
  return spoilers;
}

void check_arguments(const Subject& subject, const History& history, const Setup& setup) {
  Trial& trial = subject.trial();
  Engine engine(trial, subject.spec(), history, setup);
  const Call& call = engine.schedule().calls.front();
  engine.load(call);
  const Buffer& out = engine.storage().buffers().at("out");
  const Arguments valid = engine.arguments(call);
  expect_refusals(trial, valid,
                  setup.logging.is_on ? log_spoilers(valid) : spoilers_for(subject.spec(), valid),
                  out);
  expect_empty_batch_accepted(trial, engine.arguments({{}, {0}}), out);
  for (const Arguments& next : engine.follow_ups(call))
    expect_refusals(trial, next, follow_up_spoilers(next), out);
}

/// One batch of two requests that needs every table that the target takes.
History sound_history(const Subject& subject) {
  const Takes& takes = subject.takes();
  const Spec& spec = subject.spec();
  const bool can_verify = takes.has(
      spec.serving.speculation == Speculation::kCommit ? Feature::kCommit : Feature::kSnapshots);
  const Owner resumed = {{.seed = 1, .resumed = true}, -1};
  const Owner fresh = {{.seed = 2, .resumed = !takes.has(Feature::kReset)}, -1};
  const Turn first = {{0, can_verify ? RowKind::kVerify : RowKind::kPrefill, 2}};
  return {{resumed, fresh}, {{{first, {{1, RowKind::kPrefill, 5}}}}}};
}

std::vector<std::pair<Defect, uint32_t>> defects_for(const Subject& subject) {
  const Spec& spec = subject.spec();
  const Speculation speculation = spec.serving.speculation;
  const bool in_window = speculation == Speculation::kWindow && spec.has_conv();
  // A conv with slots of its own has no pool that the batch's slots could lie outside of.
  const bool uses_slots = spec.has_scan() || !in_window;
  std::vector<Defect> slots;
  if (uses_slots) slots.push_back(Defect::kReadSlot);
  if (uses_slots && subject.takes().has(Feature::kWriteSlots)) slots.push_back(Defect::kWriteSlot);
  if (in_window) slots.insert(slots.end(), {Defect::kConvSlot, Defect::kConvOffset});
  if (subject.takes().has(speculation == Speculation::kCommit ? Feature::kCommit
                                                              : Feature::kSnapshots)) {
    if (uses_slots) slots.insert(slots.end(), {Defect::kSnapshotOrder, Defect::kSnapshotSlot});
    if (speculation == Speculation::kCommit) slots.push_back(Defect::kAcceptedCount);
  }
  // A few for each case, so that all of them come up over a run.
  const uint32_t turn = spec.header.machine.seed;
  return {{slots[turn % slots.size()], kStatusBadSlot},
          {slots[(turn + slots.size() / 2) % slots.size()], kStatusBadSlot},
          {turn % 2 == 0 ? Defect::kHugeOffset : Defect::kNegativeOffset, kStatusBadOffsets}};
}

/// The bad row touches nothing, and its neighbours do not notice it.
Trace run_with(const Subject& subject, History history, Defect defect, uint32_t expected_status) {
  std::vector<Turn>& turns = history.batches[0].turns;
  if (defect == Defect::kHugeOffset) {
    turns.push_back(padding(0, defect));
  } else if (defect == Defect::kNegativeOffset) {
    turns.insert(turns.begin(), padding(0, defect));
  } else {
    turns.insert(turns.begin() + 1, padding(5, defect));
  }
  const StatusWord status(subject.trial());
  Setup setup = subject.setup();
  const bool passes_status = subject.spec().header.machine.seed % 4 != 3;
  if (passes_status) setup.status = status.tensor();
  Engine engine(subject.trial(), subject.spec(), history, setup);
  Trace trace = subject.play(engine, engine.schedule().calls, [&](Engine&, const Call& call) {
    call_in_frame(subject, engine, call);
  });
  status.expect(passes_status ? expected_status : 0);
  return trace;
}

}  // namespace

bool check_reject(Subject& subject) {
  const History sound = sound_history(subject);
  Setup setup = subject.setup();
  check_arguments(subject, sound, setup);
  if (subject.can_log()) {
    setup.logging = {true, true, 1};
    check_arguments(subject, sound, setup);
  }
  if (!subject.spec().has_batch() || !subject.can_pad()) return true;
  const Trace expected = run_with(subject, sound, Defect::kNone, 0);
  for (const auto& [defect, status] : defects_for(subject)) {
    subject.expect_same(expected, run_with(subject, sound, defect, status),
                        "bad metadata in one row changes another",
                        "actual is from beside the bad row");
  }
  return true;
}

}  // namespace samebits::harness::recurrent

#include "kernels/recurrent/probes.h"
#include "properties/builtin/builtin.h"
#include "properties/recurrent/takes.h"
#include "samebits/gdn.h"
#include "samebits/mamba2.h"

namespace samebits::harness::builtin {
namespace {

using recurrent::Op;

std::string takes(std::span<const NamedDevice> devices) {
  return to_json(recurrent::Takes{
      .dtypes = {DType::kBF16, DType::kF16},
      .state_dtypes = all_of<DType>(),
      .features = all_of<recurrent::Feature>(),
      .fast_key_dims = {64, 96, 128, 256},
      .roundings = {.log1p = true},
      .adds_as_hopper = std::ranges::all_of(devices, &NamedDevice::adds_as_hopper)});
}

/// Takes on the type of the field that it is given to. A missing tensor is then an absent field,
/// which the launcher refuses if it is required.
struct Field {
  const CallReader& call;
  std::string_view name;

  template <class Void, size_t kAxes>
  operator Array<Void, kAxes>() const {  // NOLINT(google-explicit-constructor)
    return call.has(name) ? call.array<Void, kAxes>(name) : Array<Void, kAxes>{};
  }
  template <class T>
  operator Vector<T>() const {  // NOLINT(google-explicit-constructor)
    return call.has(name) ? call.vector<T>(name) : Vector<T>{};
  }
  template <class T>
  operator Matrix<T>() const {  // NOLINT(google-explicit-constructor)
    return call.has(name) ? call.matrix<T>(name) : Matrix<T>{};
  }
};

class Reader {
 public:
  explicit Reader(const CallReader& call) : call_(call) {}

  [[nodiscard]] Conv1dParams conv1d() const { return {batch(), get("x"), get("out"), conv()}; }
  [[nodiscard]] GatedNormParams gated_norm() const {
    return {get("x"), get("z"), get("out"), norm()};
  }
  [[nodiscard]] GdnParams gdn() const {
    return {batch(), get("q"), get("k"), get("v"), get("out"), pools(), gdn_rule(), numerics()};
  }
  [[nodiscard]] Mamba2Params mamba2() const {
    return {batch(),    get("x"), get("b"),      get("c"),  get("z"),
            get("out"), pools(),  mamba2_rule(), numerics()};
  }
  [[nodiscard]] GdnLayerParams gdn_layer() const {
    return {batch(), get("x"),   get("z"), get("out"), conv(),
            pools(), gdn_rule(), norm(),   numerics()};
  }
  [[nodiscard]] Mamba2LayerParams mamba2_layer() const {
    return {batch(), get("x"),      get("z"),           get("out"), conv(),
            pools(), mamba2_rule(), norm<Mamba2Norm>(), numerics()};
  }
  [[nodiscard]] CommitParams commit() const {
    return {get("snapshot_slots"),
            get("accepted"),
            get("slots"),
            pools(),
            get("conv_state"),
            get("conv_snapshots"),
            call_.number("pad_slot", -1),
            status()};
  }
  [[nodiscard]] AcceptParams accept() const {
    return {get("accepted"),
            get("slots"),
            pools(),
            get("conv_state"),
            call_.number("conv_width", AcceptParams{}.conv_width),
            call_.number("pad_slot", -1),
            status()};
  }
  [[nodiscard]] FlushParams flush() const {
    return {get("slots"), pools(), call_.number("pad_slot", -1), status()};
  }

 private:
  [[nodiscard]] Field get(std::string_view name) const { return {call_, name}; }
  [[nodiscard]] bool flag(std::string_view name, bool fallback) const {
    return call_.number(name, fallback ? 1 : 0) != 0;
  }
  [[nodiscard]] uint32_t* status() const {
    return call_.has("status") ? call_.vector<uint32_t>("status").data : nullptr;
  }
  [[nodiscard]] Numerics numerics() const { return call_.choice("numerics", GdnParams{}.numerics); }
  [[nodiscard]] StatePools pools() const { return {get("state"), get("snapshots"), get("log")}; }

  [[nodiscard]] RecurrentBatch batch() const {
    return {call_.offsets("offsets"),
            get("read_slots"),
            get("write_slots"),
            get("has_state"),
            get("is_prefill"),
            get("snapshot_slots"),
            get("snapshot_positions"),
            call_.number("pad_slot", -1),
            status(),
            call_.number("longest_row", 0),
            get("is_verify")};
  }

  [[nodiscard]] Conv conv() const {
    return {get("conv_weight"), get("conv_bias"),    get("conv_state"), get("conv_snapshots"),
            flag("silu", true), get("conv_offsets"), get("conv_slots")};
  }

  template <class AnyNorm = Norm>
  [[nodiscard]] AnyNorm norm() const {
    const AnyNorm usual = {};
    return {get("norm_weight"), call_.real("epsilon", usual.epsilon),
            flag("gate_first", usual.gate_first)};
  }

  [[nodiscard]] GdnRule gdn_rule() const {
    return {get("a"),
            get("b"),
            get("a_log"),
            get("dt_bias"),
            flag("l2_norm", true),
            flag("double_beta", false),
            call_.real("scale", 0)};
  }

  [[nodiscard]] Mamba2Rule mamba2_rule() const {
    const Mamba2Rule usual = {};
    return {get("dt"),
            get("a"),
            get("d"),
            get("dt_bias"),
            flag("softplus", true),
            call_.real("dt_min", usual.dt_min),
            call_.real("dt_max", usual.dt_max)};
  }

  const CallReader& call_;
};

/// Gives `visit` the call's parameters and its launcher.
template <class Visit>
Status with_params(const CallReader& call, const Visit& visit) {
  const Reader reader(call);
  switch (recurrent::op_named(call.op())) {
    case Op::kConv1d: return visit(reader.conv1d(), conv1d);
    case Op::kGdn: return visit(reader.gdn(), gdn);
    case Op::kMamba2: return visit(reader.mamba2(), mamba2);
    case Op::kGatedNorm: return visit(reader.gated_norm(), gated_norm);
    case Op::kGdnLayer: return visit(reader.gdn_layer(), gdn_layer);
    case Op::kMamba2Layer: return visit(reader.mamba2_layer(), mamba2_layer);
  }
  return {};
}

Status plan_call(const CallReader& call, SamebitsReport& report) {
  if (!contains(recurrent::op_names(), call.op())) return {};
  return with_params(call, [&](const auto& params, auto /*launcher*/) {
    Device device;
    const Status status = device_of(params.out.data, device);
    if (status.ok()) report_plan(plan(device, params), report);
    return status;
  });
}

Status run_call(const CallReader& call, SamebitsReport& report) {
  if (call.op() == recurrent::kCommit) return commit(Reader(call).commit(), call.stream());
  if (call.op() == recurrent::kAccept) return accept(Reader(call).accept(), call.stream());
  if (call.op() == recurrent::kFlush) return flush(Reader(call).flush(), call.stream());
  return with_params(call, [&](const auto& params, auto launcher) {
    RecurrentPlan launched;
    const Status status = launcher(params, call.stream(), call.workspace(), &launched);
    report_plan(launched, report);
    return status;
  });
}

}  // namespace

Adapter recurrent_adapter() {
  return {recurrent::op_names(),
          takes,
          plan_call,
          run_call,
          samebits::recurrent::kProbes,
          samebits::recurrent::take_all_probe_hits,
          {recurrent::kCommit, recurrent::kAccept, recurrent::kFlush}};
}

}  // namespace samebits::harness::builtin

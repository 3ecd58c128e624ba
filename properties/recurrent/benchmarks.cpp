#include "properties/recurrent/benchmarks.h"

#include <fmt/core.h>

#include <functional>
#include <numeric>

#include "properties/errors.h"
#include "properties/recurrent/checks.h"

namespace samebits::harness::recurrent {
namespace {

constexpr std::array kRaggedLengths = {
    1061, 1155, 1814, 895,  166, 602, 1954, 2048, 1271, 1243, 1027, 838, 1723, 1953, 573,  1991,
    1067, 1450, 1659, 1467, 389, 405, 256,  303,  1353, 1779, 1934, 571, 1296, 413,  1578, 1};

Setup timed_setup(const Subject& subject) {
  Setup setup = subject.own_setup();
  setup.slot_shuffle = 1;
  if (!subject.spec().serving.log) return setup;
  if (!subject.takes().has(Feature::kLog))
    throw Unsupported("the target does not take the feature log");
  setup.logging = {true, true, 1};
  return setup;
}

class RecurrentWorkload final : public Workload {
 public:
  RecurrentWorkload(Spec spec, Trial& trial)
      : spec_(std::move(spec)),
        subject_(spec_, trial),
        engine_(trial, spec_, subject_.history(), timed_setup(subject_)) {
    if (spec_.serving.log) {
      stagger_logs();
    } else {
      engine_.load(call());
    }
  }

  void enqueue() override { engine_.enqueue_step(call()); }

  [[nodiscard]] Traffic traffic() const override {
    const auto state =
        static_cast<size_t>(spec_.state_size() * size_of(spec_.geometry.state_dtype) +
                            (spec_.has_conv() ? spec_.in_channels() * (spec_.geometry.width - 1) *
                                                    size_of(spec_.conv_state_dtype())
                                              : 0));
    Traffic traffic = {0, static_cast<size_t>(call().tokens * spec_.out_channels() * 2)};
    for (const Operand& operand : operands_of(spec_)) {
      const int64_t elements =
          std::reduce(operand.shape.begin(), operand.shape.end(), int64_t{1}, std::multiplies());
      traffic.read +=
          elements * size_of(operand.dtype) * (operand.is_per_token() ? call().tokens : 1);
    }
    for (const ScheduledRow& row : call().rows) {
      if (row.turn.request < 0) continue;
      traffic.read += row.has_state ? state : 0;
      if (spec_.serving.log) continue;  // With a long enough log, no state is ever written.
      traffic.written += state * (row.snapshot_slots.size() + (row.write_slot >= 0 ? 1 : 0));
    }
    return traffic;
  }

  /// The timed calls have moved the states on, so this makes one more, and judges two of its rows.
  void verify() override {
    engine_.load(call());
    std::vector<int> rows = {0};
    if (call().rows.size() > 1) rows.push_back(static_cast<int>(call().rows.size()) - 1);
    Trace trace = {engine_.schedule().owners, engine_.start_traces(call(), rows, true),
                   engine_.parameters()};
    subject_.call(engine_, call());
    engine_.finish_traces(trace.rows);
    if (!subject_.promises(Property::kOracle) || !check_oracle(subject_, trace))
      check_accuracy(subject_, trace);
  }

 private:
  [[nodiscard]] const Call& call() const { return engine_.schedule().calls.front(); }

  /// Leaves the rows spread evenly over a log's cycle, so that each call takes the average time.
  void stagger_logs() {
    constexpr size_t kCycle = kLogEntries + 1;
    for (size_t turn = 0; turn < kCycle; ++turn) {
      Call earlier = call();
      for (size_t row = 0; row < earlier.rows.size(); ++row) {
        if (turn > 0) earlier.rows[row].is_arrival = false;
        if (row % kCycle != turn) earlier.rows[row].flush_slot = -1;
      }
      engine_.load(earlier);
      subject_.call(engine_, earlier);
    }
  }

  Spec spec_;
  Subject subject_;
  Engine engine_;
};

class Shapes {
 public:
  explicit Shapes(const std::string& op) {
    usual_.header.op = op;
    usual_.geometry = {.heads = 32, .groups = 16, .value_dim = 128};
    if (usual_.is_mamba2()) usual_.geometry = {.heads = 128, .groups = 8, .value_dim = 64};
    if (usual_.op() == Op::kConv1d) usual_.geometry.heads = 64;
    if (usual_.has_scan()) usual_.options.numerics = Numerics::kChunked;
    usual_.requests = {{.resumed = true}};
  }

  /// The reference lasts until the next is added.
  Spec& add(int rows, int tokens, const std::string& how = "") {
    Spec& spec = specs_.emplace_back(usual_);
    spec.header.note = fmt::format("{}x{}{}{}", rows, tokens, how.empty() ? "" : " ", how);
    spec.requests[0].copies = rows;
    spec.steps = {{{{0, tokens > 1 ? RowKind::kPrefill : RowKind::kDecode, tokens}}}};
    return spec;
  }

  /// As the peers take GDN's inputs: with norms and gates already applied.
  Spec& add_prepared(int rows, int tokens, const std::string& how = "") {
    Spec& spec = add(rows, tokens, how);
    if (spec.is_gdn()) {
      spec.options.l2_norm = spec.options.dt_bias = false;
      spec.options.prepared_gates = true;
    }
    return spec;
  }

  void add_prefills() {
    add_prepared(1, 2048);
    add_prepared(1, 8192);
    add_prepared(8, 1024);
    Spec& mixed = add_prepared(63, 1, "and 1x2048");
    mixed.requests.push_back({.seed = 100, .resumed = true});
    mixed.steps[0].rows.push_back({1, RowKind::kPrefill, 2048});
    Spec& ragged = add_prepared(1, kRaggedLengths[0]);
    ragged.header.note = "32 ragged";
    for (int row = 1; row < std::ssize(kRaggedLengths); ++row) {
      ragged.requests.push_back({.seed = static_cast<uint32_t>(row), .resumed = true});
      ragged.steps[0].rows.push_back({row, RowKind::kPrefill, kRaggedLengths.at(row)});
    }
    if (!usual_.is_gdn()) return;
    add_prepared(1, 32768);
    add_prepared(1, 32768, "at TP 4").geometry = {.heads = 8, .groups = 4, .value_dim = 128};
    add(1, 10240, "with norms and gates");
  }

  void add_scans() {
    for (const int rows : {1, 8, 64, 256}) add(rows, 1);
    for (const int rows : {1, 8, 64})
      add(rows, 1, "bf16 state").geometry.state_dtype = DType::kBF16;
    Spec& verify = add(64, 4, "verify");
    verify.steps[0].rows[0].kind = RowKind::kVerify;
    verify.serving.speculation = Speculation::kCommit;
    const auto with_log = [&](int rows, int tokens, const char* how) -> Row& {
      Spec& spec = add(rows, tokens, how);
      spec.serving.log = true;
      spec.options.numerics = Numerics::kRecurrent;
      return spec.steps[0].rows[0];
    };
    for (const int rows : {1, 8, 64, 256}) with_log(rows, 1, "with a log");
    with_log(64, 4, "verify and accept 3") = {0, RowKind::kVerify, 4, 3};
    add(8, 1, "recurrent").options.numerics = Numerics::kRecurrent;
    add(1, 8192, "recurrent").options.numerics = Numerics::kRecurrent;
    add_prefills();
    // Geometries that nothing was tuned on.
    const Geometry other =
        usual_.is_gdn() ? Geometry{.heads = 30, .groups = 30, .value_dim = 192, .key_dim = 96}
                        : Geometry{.heads = 96, .groups = 8, .value_dim = 80};
    const char* model = usual_.is_gdn() ? "Olmo Hybrid" : "Nemotron 3 Nano 4B";
    add(37, 1, model).geometry = other;
    add(3, 1500, model).geometry = other;
    add(256, 24);
    Spec& shard = add(37, 1, "at TP 8");
    shard.geometry.heads /= 8;
    shard.geometry.groups /= 8;
  }

  std::vector<Spec> all() && {
    if (usual_.has_scan() && !usual_.is_layer()) {
      add_scans();
      return std::move(specs_);
    }
    for (const int rows : {1, 64}) add(rows, 1);
    add(1, usual_.is_layer() ? 2048 : 8192);
    if (usual_.is_layer()) {
      add(1, 10240);
      add(8, 1);
      for (const int rows : {2, 4, 8, 16})
        add(rows, 1, "recurrent").options.numerics = Numerics::kRecurrent;
    }
    if (usual_.op() == Op::kConv1d) add(32, 251);
    if (usual_.op() == Op::kGatedNorm) {
      Spec& grouped = add(1, 8192, "gate first");
      grouped.geometry = {.heads = 8, .value_dim = 1024};
      grouped.options = {.gate_first = true, .shared_norm_weight = false};
    }
    return std::move(specs_);
  }

 private:
  Spec usual_;
  std::vector<Spec> specs_;
};

}  // namespace

std::vector<Spec> benchmark_specs(const std::string& op) { return Shapes(op).all(); }

std::unique_ptr<Workload> make_workload(const Spec& spec, Trial& trial, int variant) {
  Spec reseeded = spec;
  for (Request& request : reseeded.requests) request.seed += variant * kMaxRequests;
  return std::make_unique<RecurrentWorkload>(std::move(reseeded), trial);
}

}  // namespace samebits::harness::recurrent

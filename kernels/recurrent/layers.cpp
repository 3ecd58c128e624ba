// The launchers of gdn_layer and mamba2_layer.
#include <algorithm>
#include <cinttypes>

#include "kernels/recurrent/call_check.h"

namespace samebits {
namespace recurrent {
namespace {

constexpr size_t kWorkspaceAlignment = 16;

/// `groups` groups of `size` columns, from column `first` on.
template <class Void>
Array<Void, 3> grouped(const Array<Void, 2>& matrix, int64_t first, int64_t groups, int64_t size) {
  // As an integer, since a plan may be asked for with no memory.
  const uintptr_t address =
      reinterpret_cast<uintptr_t>(matrix.data) + first * matrix.strides[1] * size_of(matrix.dtype);
  return {reinterpret_cast<Void*>(address),  // NOLINT(performance-no-int-to-ptr)
          matrix.dtype,
          {matrix.shape[0], groups, size},
          {matrix.strides[0], size * matrix.strides[1], matrix.strides[1]}};
}

template <class Params>
Stages stages_of(const Params& params, void* workspace) {
  const auto [slots, heads, value_dim, key_dim] = params.pools.state.shape;
  const int64_t values = heads * value_dim;
  const int64_t keys = (params.x.shape[1] - values) / 2;
  const int64_t groups = std::max<int64_t>(keys / std::max<int64_t>(key_dim, 1), 1);
  const Output<2> mixed = {workspace, params.x.dtype, params.x.shape};
  const auto keys_at = [&](int64_t first) { return grouped(mixed, first, groups, key_dim); };
  const auto values_at = [&](int64_t first) { return grouped(mixed, first, heads, value_dim); };

  Stages stages;
  stages.conv = {params.batch, params.x, mixed, params.conv};
  stages.scan.out = grouped(params.out, 0, heads, value_dim);
  stages.scan.pools = params.pools;
  int64_t norm_groups = heads;
  if constexpr (std::is_same_v<Params, GdnLayerParams>) {
    stages.scan.query = keys_at(0);
    stages.scan.key = keys_at(keys);
    stages.scan.value = values_at(2 * keys);
  } else {
    stages.scan.value = values_at(0);
    stages.scan.key = keys_at(values);
    stages.scan.query = keys_at(values + keys);
    norm_groups = groups;
  }
  const int64_t size = values / std::max<int64_t>(norm_groups, 1);
  const Output<3> normed = grouped(params.out, 0, norm_groups, size);
  const auto& [weight, epsilon, gate_first] = params.norm;
  stages.norm = {
      normed, grouped(params.z, 0, norm_groups, size), normed, {weight, epsilon, gate_first}};
  return stages;
}

class LayerPlan {
 public:
  template <class Params>
  LayerPlan(const Device& device, const Params& params, const Stages& stages)
      : conv_(plan_conv(device, stages.conv)),
        core_(device, params, stages.scan),
        norm_(plan_norm(device, static_cast<int>(params.batch.read_slots.size), stages.norm)),
        summary_(
            with_fallback_of(with_fallback_of(core_.summary(), conv_.summary), norm_.summary)) {
    if (!core_.has_chunks() && core_.scan.kernel == ScanKernel::kDirect && !summary_.fallback)
      fused_ = plan_fused(device, stages);
    if (is_fused()) summary_ = {"layer/fused", "a few decodes are all latency"};
    // Also where it is not used, so that a size that was planned without pointers holds.
    summary_.workspace_bytes = params.x.shape[0] * params.x.shape[1] * size_of(params.x.dtype);
  }

  /// The scan's kernel, and the first fallback's reason.
  [[nodiscard]] const RecurrentPlan& summary() const { return summary_; }

  template <class Rule>
  Status launch(const Device& device, const BatchArgs& batch, const Stages& stages,
                const Rule& rule, Stream stream) const {
    if (is_fused()) return launch_fused(device, fused_, batch, stages, rule, stream);
    Status status = launch_conv(device, conv_, batch, stages.conv, stream);
    if (status.ok()) status = core_.launch(device, batch, stages.scan, rule, stream);
    return status.ok() ? launch_norm(device, norm_, batch, stages.norm, stream) : status;
  }

 private:
  [[nodiscard]] bool is_fused() const { return fused_.cluster_blocks > 0; }

  TiledPlan conv_;
  CorePlan core_;
  TiledPlan norm_;
  FusedPlan fused_;
  RecurrentPlan summary_;
};

void check_channels(const Input<2>& x, const Output<4>& state, CallCheck& check) {
  const auto [slots, heads, value_dim, key_dim] = state.shape;
  const int64_t keys = x.shape[1] - heads * value_dim;
  if (keys > 0 && keys % (2 * key_dim) == 0 && heads % (keys / (2 * key_dim)) == 0) return;
  check.add(Status::error(Status::Code::kInvalidArgument,
                          "x.shape[1] is %" PRId64 "; allowed: %" PRId64 " + %" PRId64
                          " * a divisor of the state's %" PRId64 " heads",
                          x.shape[1], heads * value_dim, 2 * key_dim, heads));
}

template <class Params>
void check_layer(const Params& params, CallCheck& check) {
  check.batch(params.batch);
  check.pools(params.pools);
  check.array("x", params.x, kHalfTypes, {kAnyTokens, {1, kRecurrentMaxChannels}});
  if (!check.ok()) return;
  const auto [slots, heads, value_dim, key_dim] = params.pools.state.shape;
  const int64_t tokens = params.x.shape[0];
  check_channels(params.x, params.pools.state, check);
  check.array("z", params.z, only(params.x.dtype), {tokens, heads * value_dim});
  check.array("out", params.out, only(params.x.dtype), {tokens, heads * value_dim});
  check.apart("out", params.out.data, "z", params.z.data);
  check.conv(params.conv, params.x, params.batch);
  if (params.conv.slots.data == nullptr) {
    check.equals("conv.snapshots given", params.conv.snapshots.data != nullptr,
                 params.pools.snapshots.data != nullptr, "as for snapshots: both pools or neither");
  }
  check.rule(params.rule, tokens, heads);
  check.in_range("numerics", static_cast<int>(params.numerics), 0, 1);
  if (!check.ok()) return;
  const Stages stages = stages_of(params, nullptr);
  check.log_fits(params.batch, params.pools, stages.scan.key.shape[1]);
  check.norm(stages.norm.norm, stages.norm.x.shape[1], stages.norm.x.shape[2]);
}

template <class Params>
Status layer(const Params& params, Stream stream, Workspace workspace, RecurrentPlan* launched) {
  CallCheck check("state", params.pools.state.data, params.batch.read_slots.size == 0);
  check_layer(params, check);
  if (has_no_work(check, launched)) return check.status();

  const Device& device = check.device();
  const Stages stages = stages_of(params, workspace.data);
  const LayerPlan chosen(device, params, stages);
  const RecurrentPlan& summary = chosen.summary();
  if (summary.workspace_bytes > 0) {
    check.in_range("workspace.bytes",
                   static_cast<int64_t>(std::min<size_t>(workspace.bytes, INT64_MAX)),
                   static_cast<int64_t>(summary.workspace_bytes), INT64_MAX);
    check.pointer("workspace.data", workspace.data, kWorkspaceAlignment, device);
  }
  if (!check.ok()) return check.status();

  if (launched != nullptr) *launched = summary;
  const BatchArgs batch = batch_args(params.batch, params.x.shape[0], &params.pools, &params.conv);
  return chosen.launch(device, batch, stages, params.rule, stream);
}

template <class Params>
RecurrentPlan plan_layer(const Device& device, const Params& params) {
  return LayerPlan(device, params, stages_of(params, nullptr)).summary();
}

}  // namespace
}  // namespace recurrent

RecurrentPlan plan(const Device& device, const GdnLayerParams& params) {
  return recurrent::plan_layer(device, params);
}
RecurrentPlan plan(const Device& device, const Mamba2LayerParams& params) {
  return recurrent::plan_layer(device, params);
}

Status gdn_layer(const GdnLayerParams& params, Stream stream, Workspace workspace,
                 RecurrentPlan* launched) {
  return recurrent::layer(params, stream, workspace, launched);
}
Status mamba2_layer(const Mamba2LayerParams& params, Stream stream, Workspace workspace,
                    RecurrentPlan* launched) {
  return recurrent::layer(params, stream, workspace, launched);
}

}  // namespace samebits

// The launchers of conv1d, gdn, mamba2, gated_norm and the calls between steps: each validates,
// plans and launches.
#include <algorithm>
#include <utility>

#include "kernels/recurrent/call_check.h"

namespace samebits {
namespace recurrent {
namespace {

ScanTensors tensors_of(const GdnParams& params) {
  return {params.q, params.k, params.v, {}, params.out, params.pools};
}

ScanTensors tensors_of(const Mamba2Params& params) {
  return {params.c, params.b, params.x, params.z, params.out, params.pools};
}

/// What an operator calls the scan's tensors.
struct ScanNames {
  const char* query;
  const char* key;
  const char* key_groups;
  const char* value;
};

template <class Params>
Status scan(const Params& params, const ScanNames& names, Stream stream, RecurrentPlan* launched) {
  const ScanTensors tensors = tensors_of(params);
  const auto [slots, heads, value_dim, key_dim] = params.pools.state.shape;
  const int64_t tokens = tensors.value.shape[0];
  const int64_t groups = tensors.key.shape[1];
  const unsigned dtype = only(tensors.value.dtype);
  CallCheck check("state", params.pools.state.data, params.batch.read_slots.size == 0);
  check.batch(params.batch);
  check.pools(params.pools);
  check.array(names.value, tensors.value, kHalfTypes, {kAnyTokens, heads, value_dim});
  check.grouping(names.key_groups, groups, heads);
  check.log_fits(params.batch, params.pools, groups);
  check.array(names.key, tensors.key, dtype, {tokens, groups, key_dim});
  check.array(names.query, tensors.query, dtype, {tokens, groups, key_dim});
  check.optional_array("z", tensors.z, dtype, {tokens, heads, value_dim});
  check.array("out", tensors.out, dtype, {tokens, heads, value_dim});
  check.apart("out", tensors.out.data, names.key, tensors.key.data);
  check.apart("out", tensors.out.data, names.query, tensors.query.data);
  check.rule(params.rule, tokens, heads);
  check.in_range("numerics", static_cast<int>(params.numerics), 0, 1);
  if (has_no_work(check, launched)) return check.status();

  const CorePlan chosen(check.device(), params, tensors);
  if (launched != nullptr) *launched = chosen.summary();
  return chosen.launch(check.device(), batch_args(params.batch, tokens, &params.pools, nullptr),
                       tensors, params.rule, stream);
}

Output<3> as_matrices(const Output<4>& pool) {
  const auto [slots, heads, value_dim, key_dim] = pool.shape;
  return {pool.data,
          pool.dtype,
          {slots, heads, value_dim * key_dim},
          {pool.strides[0], value_dim * key_dim, 1}};
}

/// Makes the snapshots' shorter stride the inner one, in both pools.
void order_axes(Output<3>& from, Output<3>& to) {
  if (from.strides[1] >= from.strides[2]) return;
  for (Output<3>* pool : {&from, &to}) {
    std::swap(pool->shape[1], pool->shape[2]);
    std::swap(pool->strides[1], pool->strides[2]);
  }
}

void check_logged_pools(const StatePools& pools, CallCheck& check) {
  check.pools(pools);
  if (!check.is_empty()) check.pointer("log.data", pools.log.data, 16, check.device());
}

Status check_commit(const CommitParams& params, CallCheck& check) {
  const int64_t rows = params.slots.size;
  check.vector("slots", params.slots, {0, kRecurrentMaxRows});
  check.vector("accepted", params.accepted, rows);
  check.matrix("snapshot_slots", params.snapshot_slots, rows, {1, kRecurrentMaxSnapshots});
  check.status_word(params.status);
  if (params.pools.state.data != nullptr) {
    check.pools(params.pools);

    if (!check.is_empty())
      check.pointer("snapshots.data", params.pools.snapshots.data, 2, check.device());
  }
  if (params.conv_state.data != nullptr) {
    const auto [slots, channels, columns] = params.conv_state.shape;
    check.array("conv_state", params.conv_state, kAnyType,
                {kAnySlots, {1, kRecurrentMaxChannels}, {1, kRecurrentMaxSnapshots}});
    check.array("conv_snapshots", params.conv_snapshots, only(params.conv_state.dtype),
                {kAnySlots, channels, {1, std::min<int64_t>(columns, kConvMaxWidth)}});
  }
  return check.status();
}

}  // namespace
}  // namespace recurrent

using recurrent::CallCheck;
using recurrent::only;

RecurrentPlan plan(const Device& device, const Conv1dParams& params) {
  return recurrent::plan_conv(device, params).summary;
}
RecurrentPlan plan(const Device& device, const GatedNormParams& params) {
  return recurrent::plan_norm(device, 0, params).summary;
}
RecurrentPlan plan(const Device& device, const GdnParams& params) {
  return recurrent::CorePlan(device, params, recurrent::tensors_of(params)).summary();
}
RecurrentPlan plan(const Device& device, const Mamba2Params& params) {
  return recurrent::CorePlan(device, params, recurrent::tensors_of(params)).summary();
}

Status conv1d(const Conv1dParams& params, Stream stream, Workspace /*workspace*/,
              RecurrentPlan* launched) {
  const int64_t rows = params.batch.read_slots.size;
  const auto [tokens, channels] = params.x.shape;
  CallCheck check("conv.state", params.conv.state.data, rows == 0);
  check.batch(params.batch);
  check.array("x", params.x, recurrent::kHalfTypes,
              {recurrent::kAnyTokens, {1, kRecurrentMaxChannels}});
  check.array("out", params.out, only(params.x.dtype), {tokens, channels});
  check.apart("out", params.out.data, "x", params.x.data);
  check.conv(params.conv, params.x, params.batch);
  if (has_no_work(check, launched)) return check.status();

  const recurrent::TiledPlan chosen = recurrent::plan_conv(check.device(), params);
  if (launched != nullptr) *launched = chosen.summary;
  return launch_conv(check.device(), chosen,
                     recurrent::batch_args(params.batch, tokens, nullptr, &params.conv), params,
                     stream);
}

Status gated_norm(const GatedNormParams& params, Stream stream, Workspace /*workspace*/,
                  RecurrentPlan* launched) {
  const auto [tokens, groups, size] = params.x.shape;
  CallCheck check("x", params.x.data, tokens == 0);
  check.array("x", params.x, recurrent::kHalfTypes,
              {recurrent::kAnyTokens, {1, kRecurrentMaxHeads}, {1, kNormMaxGroupSize}});
  check.array("z", params.z, only(params.x.dtype), {tokens, groups, size});
  check.array("out", params.out, only(params.x.dtype), {tokens, groups, size});
  check.norm(params.norm, groups, size);
  if (has_no_work(check, launched)) return check.status();

  const recurrent::TiledPlan chosen = recurrent::plan_norm(check.device(), 0, params);
  if (launched != nullptr) *launched = chosen.summary;
  return launch_norm(check.device(), chosen, recurrent::batch_args({}, tokens, nullptr, nullptr),
                     params, stream);
}

Status gdn(const GdnParams& params, Stream stream, Workspace /*workspace*/,
           RecurrentPlan* launched) {
  return recurrent::scan(params, {"q", "k", "k.shape[1]", "v"}, stream, launched);
}

Status mamba2(const Mamba2Params& params, Stream stream, Workspace /*workspace*/,
              RecurrentPlan* launched) {
  return recurrent::scan(params, {"c", "b", "b.shape[1]", "x"}, stream, launched);
}

Status commit(const CommitParams& params, Stream stream) {
  const bool has_state = params.pools.state.data != nullptr;
  CallCheck check(has_state ? "state" : "conv_state",
                  has_state ? params.pools.state.data : params.conv_state.data,
                  params.slots.size == 0);
  if (!recurrent::check_commit(params, check).ok() || check.is_empty()) return check.status();
  if (has_state) {
    check.add(recurrent::launch_commit(check.device(), params,
                                       recurrent::as_matrices(params.pools.snapshots),
                                       recurrent::as_matrices(params.pools.state), stream));
  }
  if (params.conv_state.data != nullptr && check.ok()) {
    Output<3> from = params.conv_snapshots;
    Output<3> to = params.conv_state;
    to.shape[2] = from.shape[2];
    recurrent::order_axes(from, to);
    check.add(recurrent::launch_commit(check.device(), params, from, to, stream));
  }
  return check.status();
}

Status accept(const AcceptParams& params, Stream stream) {
  const bool has_state = params.pools.state.data != nullptr;
  CallCheck check(has_state ? "state" : "conv_state",
                  has_state ? params.pools.state.data : params.conv_state.data,
                  params.slots.size == 0);
  check.vector("slots", params.slots, {0, kRecurrentMaxRows});
  check.vector("accepted", params.accepted, params.slots.size);
  check.status_word(params.status);
  if (has_state) recurrent::check_logged_pools(params.pools, check);
  if (params.conv_state.data != nullptr) {
    check.in_range("conv_width", params.conv_width, kConvMinWidth, kConvMaxWidth);
    check.array("conv_state", params.conv_state, recurrent::kAnyType,
                {recurrent::kAnySlots,
                 {1, kRecurrentMaxChannels},
                 {params.conv_width - 1, kRecurrentMaxSnapshots}});
  }
  if (!check.ok() || check.is_empty()) return check.status();
  return recurrent::launch_accept(check.device(), params, stream);
}

Status flush(const FlushParams& params, Stream stream) {
  CallCheck check("state", params.pools.state.data, params.slots.size == 0);
  check.vector("slots", params.slots, {0, kRecurrentMaxRows});
  check.status_word(params.status);
  recurrent::check_logged_pools(params.pools, check);
  if (!check.ok() || check.is_empty()) return check.status();
  return recurrent::launch_flush(check.device(), params, stream);
}

}  // namespace samebits

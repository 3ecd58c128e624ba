// The launch of a fused layer.
#include "kernels/recurrent/fused.h"

#include "kernels/recurrent/gdn_rule.h"
#include "kernels/recurrent/mamba2_rule.h"

namespace samebits::recurrent {
namespace fused {

SB_DEFINE_PROBES

namespace {

template <class Format, class Shape, class Rule>
SB_KERNEL(kMostFusedWarps* simt::kWarpSize + kFusedHelpers)
void whole_layer(SB_IN_PLACE const Args<Rule> args) {
  if constexpr (SB_HAS_CLUSTERS) run_layer<Format, Shape>(args);
}

template <bool kLogged, int kKeyDim, class Rule>
Status launch_shape(const Device& device, simt::Grid grid, const Args<Rule>& args, Stream stream) {
  using Shape = ScanShape<ScanKernel::kDirect, kLogged, kKeyDim>;
  grid.shared_bytes = sizeof(Shared) + (kLogged ? args.scan.warps * sizeof(LogTile<Shape>) : 0);
  const auto kernel = args.conv.x.dtype == DType::kBF16 ? whole_layer<BF16, Shape, Rule>
                                                        : whole_layer<F16, Shape, Rule>;
  return simt::launch(device, grid, stream, kernel, args);
}

template <bool kLogged, class Rule>
Status launch_key_dim(const Device& device, const simt::Grid& grid, const Args<Rule>& args,
                      Stream stream) {
  if (args.scan.key_dim == 64) return launch_shape<kLogged, 64>(device, grid, args, stream);
  if (args.scan.key_dim == 96) return launch_shape<kLogged, 96>(device, grid, args, stream);
  return launch_shape<kLogged, kLongestFusedKey>(device, grid, args, stream);
}

template <class Rule>
Status launch_rule(const Device& device, const FusedPlan& plan, const BatchArgs& batch,
                   const Stages& stages, const Rule& rule, Stream stream) {
  const auto [slots, heads, value_dim, key_dim] = stages.scan.pools.state.shape;
  const int64_t groups = stages.scan.key.shape[1];
  const auto channel_of = [&](const Input<3>& part) {
    return static_cast<int>(static_cast<const uint16_t*>(part.data) -
                            static_cast<const uint16_t*>(stages.conv.out.data));
  };
  const Args<Rule> args = {
      .scan = scan_args({.summary = {}, .warps = plan.warps, .blocks_per_head = 1}, batch,
                        stages.scan, rule),
      .conv = conv::tensors_of(stages.conv),
      .norm = norm::tensors_of(stages.norm),
      .groups = Divisor(groups),
      .head_warps = Divisor(value_dim / kFewWarpRows),
      .group_warps = static_cast<int>(heads / groups * value_dim / kFewWarpRows),
      .group_norms = static_cast<int>(stages.norm.x.shape[1] / groups),
      .keys_at = channel_of(stages.scan.key),
      .queries_at = channel_of(stages.scan.query),
      .values_at = channel_of(stages.scan.value)};
  const simt::Grid grid = {batch.rows * static_cast<int>(groups), plan.cluster_blocks,
                           plan.warps * simt::kWarpSize + kFusedHelpers, 0, true};
  if (!args.scan.log.is_given()) return launch_key_dim<false>(device, grid, args, stream);
  SB_PROBE("layer.fused.logged");
  return launch_key_dim<true>(device, grid, args, stream);
}

}  // namespace
}  // namespace fused

Status launch_fused(const Device& device, const FusedPlan& plan, const BatchArgs& batch,
                    const Stages& stages, const GdnRule& rule, Stream stream) {
  return fused::launch_rule(device, plan, batch, stages, gdn::rule_for(rule, stages.scan), stream);
}

Status launch_fused(const Device& device, const FusedPlan& plan, const BatchArgs& batch,
                    const Stages& stages, const Mamba2Rule& rule, Stream stream) {
  return fused::launch_rule(device, plan, batch, stages, mamba2::rule_for(rule, stages.scan),
                            stream);
}

}  // namespace samebits::recurrent

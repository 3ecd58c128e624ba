// Geometries, options and layouts. They are drawn to fit the target, so no draw is discarded.
#include "properties/recurrent/generate.h"

#include <algorithm>

#include "properties/case/draw.h"
#include "samebits/gated_norm.h"

namespace samebits::harness::recurrent {
namespace {

using draw::any_size;
using draw::between;
using draw::one_in;
using draw::one_of;

Geometry draw_sizes(const Spec& spec, const Takes& takes) {
  if (!takes.drawn_shapes().empty()) {
    Spec listed = spec;
    listed.take_shape(one_of(takes.drawn_shapes()));
    return listed.geometry;
  }
  Geometry geometry = one_of(model_shards()).geometry;
  if (!one_in(3)) {
    const int any =
        static_cast<int>(any_size(spec.has_scan() ? kRecurrentMaxValueDim : kNormMaxGroupSize));
    geometry.groups = static_cast<int>(any_size(4));
    geometry.heads = geometry.groups * one_of({1, 1, 2, 3, 4, 12, 24});
    geometry.value_dim = one_of({8, 16, 24, 40, 64, 80, 128, any, any, (any + 7) / 8 * 8});
    geometry.key_dim =
        one_of({64, 96, 128, 128, 256, 4 * static_cast<int>(any_size(kRecurrentMaxKeyDim / 4))});
  }
  // Mamba2 norms all the heads of a group together, which takes more than a warp.
  if (spec.op() == Op::kGatedNorm && one_in(3)) {
    geometry = {.heads = between(1, 2),
                .value_dim = 64 * (4 + static_cast<int>(any_size(kNormMaxGroupSize / 64 - 4)))};
  }
  if (!takes.key_dims.empty()) geometry.key_dim = one_of(takes.key_dims);
  if (!takes.value_dims.empty()) geometry.value_dim = one_of(takes.value_dims);
  return geometry;
}

/// Until a decode costs no more than `work`. Half the time the head ratio goes last.
void shrink_to_fit(Spec& spec, const Takes& takes, const Budget& budget, int64_t work) {
  Geometry& geometry = spec.geometry;
  const int shortest = takes.value_dims.empty() && one_in(2) ? 16 : kNormMaxGroupSize;
  const auto fits = [&] {
    return spec.work_of({0}, budget) <= work && spec.in_channels() <= kRecurrentMaxChannels / 2 &&
           spec.norm_size() <= kNormMaxGroupSize;
  };
  while (!fits()) {
    const int ratio = geometry.heads / geometry.groups;
    if (geometry.groups > 2 || (geometry.groups == 2 && ratio > 1 && one_in(2))) {
      geometry.groups /= 2;
      geometry.heads = geometry.groups * ratio;
    } else if (geometry.value_dim >
               (geometry.heads == 1 && takes.value_dims.empty() ? 8 : shortest)) {
      geometry.value_dim /= 2;
    } else if (geometry.heads > 1) {
      geometry.heads = ratio > 1 ? geometry.groups * (ratio / 2) : 1;
      geometry.groups = std::min(geometry.groups, geometry.heads);

    } else {
      return;
    }
  }
}

/// Only those that the operator reads, so that a case says nothing idle.
void draw_options(Spec& spec, const Takes& takes) {
  Options& options = spec.options;
  if (spec.has_conv()) {
    options.conv_bias = one_in(2);
    options.silu = !one_in(6);
    spec.geometry.f32_conv_state = one_in(5);
    if (takes.drawn_shapes().empty()) spec.geometry.width = one_of({4, 4, 3, 2});
  }
  if (spec.has_scan()) {
    if (takes.gates == Gates::kAsOptions) options.prepared_gates = one_in(4);
    options.dt_bias = !one_in(5);
  }
  if (spec.is_gdn()) {
    options.l2_norm = !one_in(spec.is_layer() ? 16 : 4);
    options.double_beta = one_in(5);
    options.scale = one_of({0.0, 0.0, 0.0, 1.0, -0.3});
  }
  if (spec.is_mamba2()) {
    options.d = !one_in(4);
    options.z = !spec.is_layer() && one_in(2);
    if (one_in(4)) options.dt_min = one_of({0.0, 0.001, 0.01});
    if (one_in(4)) options.dt_max = one_of({0.01, 0.1, 100.0});
  }
  if (spec.op() == Op::kGatedNorm) {
    options.gate_first = one_in(2);
    options.shared_norm_weight = one_in(2);
  }
}

/// Half of the strided views stay aligned, and so on the fast paths.
View draw_view() {
  if (one_in(2)) return {};
  if (one_in(2))
    return {.offset = 8 * between(0, 8), .row_gap = 8 * any_size(128), .reversed = one_in(8)};
  return draw::view();
}

Layout draw_layout(const Spec& spec, bool negative_strides) {
  Layout layout = {draw_view(), draw_view(), draw_view(), draw_view(), draw_view(), draw_view()};
  for (View* view : {&layout.activations, &layout.gates, &layout.weights, &layout.metadata,
                     &layout.out, &layout.pools})
    view->reversed = view->reversed && negative_strides;
  if (!one_in(3)) {
    layout.pools.offset *= 4;
    layout.pools.row_gap *= 4;
  }
  layout.pools.column_stride = 1;
  layout.pools.transposed = false;
  layout.fused = one_in(2);
  layout.staggered = one_in(2);
  layout.head_gap = one_of({0, 0, 0, 8, 1});
  layout.conv_channels_last = spec.has_conv() && one_in(2);
  layout.wide_offsets = one_in(4);
  return layout;
}

/// All that does not depend on sizes.
Spec draw_frame(const Takes& takes, const std::string& op,
                const std::function<Geometry(const Spec&)>& sizes) {
  Spec spec;
  spec.header.op = op;
  spec.header.machine.seed = draw::seed();
  Geometry& geometry = spec.geometry = sizes(spec);
  geometry.dtype = one_in(2) ? takes.dtypes.front() : one_of(takes.dtypes);
  if (spec.has_scan()) geometry.state_dtype = one_of(takes.state_dtypes);
  geometry.weight_dtype = geometry.dtype;
  spec.options = takes.usual_options();
  spec.weights = {draw::seed(), spec.has_scan() ? one_of(all_of<Decay>()) : Decay::kUsual};
  if (takes.has(Feature::kOptions)) {
    if (one_in(3)) geometry.weight_dtype = one_of(all_of<DType>());
    if (one_in(3)) geometry.parameter_dtype = one_of(all_of<DType>());
    if (!one_in(4)) draw_options(spec, takes);
  }
  if (spec.has_scan() && takes.has(Feature::kChunked))
    spec.options.numerics = one_of(all_of<Numerics>());
  if (!spec.has_batch()) return spec;

  std::vector speculations = {Speculation::kSlots};
  if (takes.has(Feature::kCommit)) speculations.push_back(Speculation::kCommit);
  if (takes.has(Feature::kConvWindow) && spec.has_conv())
    speculations.push_back(Speculation::kWindow);
  spec.serving.speculation = one_of(speculations);
  if (takes.has(Feature::kPadding) && one_in(3)) spec.serving.pad_slot = one_of({0, 0, 2});
  if (!takes.pad_slots.empty()) spec.serving.pad_slot = one_of(takes.pad_slots);
  return spec;
}

}  // namespace

Spec draw_spec(const Contract& contract, const Takes& takes, const std::string& op) {
  const Budget& budget = contract.budget;
  Spec spec = draw_frame(takes, op, [&](const Spec& frame) { return draw_sizes(frame, takes); });
  if (!contract.profiles.empty()) spec.header.machine.profile = one_of(contract.profiles);
  if (takes.has(Feature::kStrided) && !one_in(4))
    spec.layout = draw_layout(spec, contract.negative_strides);
  if (spec.has_scan() && one_in(4)) spec.serving.longest_row = one_of({1, 1000});

  // Mostly room for a few dozen decodes; sometimes for a wide model, or for thousands of rows.
  const bool is_large = one_in(64);
  int64_t work = is_large ? large_work(budget) : std::min(budget.work, kUsualWork);
  if (takes.drawn_shapes().empty()) {
    const int decodes = is_large && one_in(3) ? 1 << 15 : one_of({4, 16, 16, 64, 64, 4096});
    shrink_to_fit(spec, takes, budget, work / decodes);
  } else {
    work = std::max(work, one_of({2, 4, 8}) * spec.work_of({0}, budget));
  }
  draw_history(spec, takes, budget, work);

  if (takes.has(Feature::kStrided) && one_in(16)) {
    spec.layout.far = spec.has_batch() && !one_in(3) ? Far::kSlots : Far::kTokens;
    spec.layout.far_bits = between(31, 32);
  }
  return spec;
}

Spec draw_spec_for(const Model& model, const Takes& takes, const std::string& op) {
  Spec spec = draw_frame(takes, op, [&](const Spec&) { return model.geometry; });
  spec.header.note = model.name;
  spec.header.properties = {Property::kLive, Property::kOracle, Property::kRoute};
  spec.layout.fused = takes.has(Feature::kStrided);
  spec.requests = {{.seed = draw::seed(), .resumed = true},
                   {.seed = draw::seed(), .resumed = !takes.has(Feature::kReset)}};
  spec.steps = {{{{0}, {1, RowKind::kPrefill, one_of({2, 18})}}}};
  if (spec.is_layer()) spec.steps.push_back({{{0}}});  // A decode alone, which may be fused.
  return spec;
}

}  // namespace samebits::harness::recurrent

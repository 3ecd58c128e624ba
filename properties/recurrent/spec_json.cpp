// The file format of a recurrent case.
#include "properties/format/fields.h"
#include "properties/recurrent/spec.h"
#include "samebits/conv1d.h"
#include "samebits/gated_norm.h"

namespace samebits::harness::recurrent {

constexpr Bounds kHeads = {1, kRecurrentMaxHeads};
constexpr Bounds kTokens = {0, kMaxStepTokens};

void describe(Fields& fields, Geometry& geometry) {
  fields.optional("dtype", geometry.dtype);
  fields.optional("state_dtype", geometry.state_dtype);
  fields.optional("weight_dtype", geometry.weight_dtype);
  fields.optional("parameter_dtype", geometry.parameter_dtype);
  fields.optional("f32_conv_state", geometry.f32_conv_state);
  fields.optional("heads", geometry.heads, kHeads);
  fields.optional("groups", geometry.groups, kHeads);
  fields.required("value_dim", geometry.value_dim, {1, kNormMaxGroupSize});
  fields.optional("key_dim", geometry.key_dim, {4, kRecurrentMaxKeyDim});
  fields.optional("width", geometry.width, {kConvMinWidth, kConvMaxWidth});
}

void describe(Fields& fields, Weights& weights) {
  fields.optional("seed", weights.seed);
  fields.optional("decay", weights.decay);
}

void describe(Fields& fields, Options& options) {
  fields.optional("numerics", options.numerics);
  fields.optional("conv_bias", options.conv_bias);
  fields.optional("silu", options.silu);
  fields.optional("l2_norm", options.l2_norm);
  fields.optional("prepared_gates", options.prepared_gates);
  fields.optional("double_beta", options.double_beta);
  fields.optional("scale", options.scale);
  fields.optional("dt_bias", options.dt_bias);
  fields.optional("d", options.d);
  fields.optional("z", options.z);
  fields.optional("dt_min", options.dt_min);
  fields.optional("dt_max", options.dt_max);
  fields.optional("gate_first", options.gate_first);
  fields.optional("shared_norm_weight", options.shared_norm_weight);
}

void describe(Fields& fields, Serving& serving) {
  fields.optional("speculation", serving.speculation);
  fields.optional("pad_slot", serving.pad_slot, {-1, kMaxSlot});
  fields.optional("longest_row", serving.longest_row, kTokens);
  fields.optional("launches", serving.launches, {0, 10'000});
}

void describe(Fields& fields, Layout& layout) {
  fields.optional("activations", layout.activations);
  fields.optional("gates", layout.gates);
  fields.optional("weights", layout.weights);
  fields.optional("metadata", layout.metadata);
  fields.optional("out", layout.out);
  fields.optional("pools", layout.pools);
  fields.optional("fused", layout.fused);
  fields.optional("staggered", layout.staggered);
  fields.optional("head_gap", layout.head_gap, {0, 64});
  fields.optional("conv_channels_last", layout.conv_channels_last);
  fields.optional("wide_offsets", layout.wide_offsets);
  fields.optional("far", layout.far);
  fields.optional("far_bits", layout.far_bits, {31, 32});
}

void describe(Fields& fields, Values& values) {
  fields.optional("pattern", values.pattern);
  fields.optional("scale", values.scale);
  fields.optional("wide_gates", values.wide_gates);
}

void describe(Fields& fields, Request& request) {
  fields.optional("seed", request.seed);
  fields.optional("copies", request.copies, {1, kMaxRequests});
  fields.optional("values", request.values);
  fields.optional("resumed", request.resumed);
  fields.optional("prefix", request.prefix, {.low = 0});
  fields.optional("slot", request.slot, {-1, kMaxSlot});
}

void describe(Fields& fields, Row& row) {
  fields.required("request", row.request, {-1, kMaxRequests - 1});
  fields.optional("kind", row.kind);
  fields.optional("tokens", row.tokens, kTokens);
  fields.optional("accept", row.accept, {0, kMaxDrafts});
  fields.optional("move", row.move);
  fields.optional("snapshots", row.snapshots, kTokens);
}

void describe(Fields& fields, Step& step) {
  fields.required("rows", step.rows);
  fields.optional("spare_tokens", step.spare_tokens, kTokens);
  fields.optional("graph", step.graph);
}

void describe(Fields& fields, Spec& spec) {
  describe(fields, spec.header);
  fields.required("geometry", spec.geometry);
  fields.optional("weights", spec.weights);
  fields.optional("options", spec.options);
  fields.optional("serving", spec.serving);
  fields.optional("layout", spec.layout);
  fields.required("requests", spec.requests);
  fields.required("steps", spec.steps);
}

Spec parse_spec(std::string_view json, const std::string& source) {
  Spec spec;
  Fields::read(json, source, [&](Fields& fields) {
    fields.object(spec);
    if (const auto problem = problem_with(spec)) fields.fail(problem->field, problem->complaint);
  });
  return spec;
}

std::string spec_json(const Spec& spec, bool indent) { return to_json(spec, indent); }

}  // namespace samebits::harness::recurrent

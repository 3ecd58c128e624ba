#include "properties/recurrent/takes.h"

#include "properties/target/parsed_takes.h"

#include "samebits/conv1d.h"
#include "samebits/gated_norm.h"

namespace samebits::harness::recurrent {

Op op_named(std::string_view name) {
  const auto names = names_of(Op{});
  return static_cast<Op>(std::ranges::find(names, name) - names.begin());
}

std::vector<std::string> op_names() {
  const auto names = names_of(Op{});
  return {names.begin(), names.end()};
}

Options Takes::usual_options() const {
  Options usual = options;
  if (gates != Gates::kAsOptions) usual.prepared_gates = gates != Gates::kRaw;
  if (gates > Gates::kRaw) usual.dt_bias = false;
  return usual;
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
  fields.optional("epsilon", options.epsilon);
  if (options.epsilon < 0) fields.fail("epsilon", "is negative");
}

void describe(Fields& fields, Shape& shape) {
  fields.optional("heads", shape.heads, {1, kRecurrentMaxHeads});
  fields.optional("groups", shape.groups, {1, kRecurrentMaxHeads});
  fields.required("value_dim", shape.value_dim, {1, kNormMaxGroupSize});
  fields.optional("key_dim", shape.key_dim, {4, kRecurrentMaxKeyDim});
  fields.optional("width", shape.width, {kConvMinWidth, kConvMaxWidth});
}

void describe(Fields& fields, Roundings& roundings) {
  fields.optional("prefill", roundings.prefill);
  fields.optional("decode", roundings.decode);
  fields.optional("gates", roundings.gates);
  fields.optional("chunk", roundings.chunk, {0, 4096});
  fields.optional("log1p", roundings.log1p);
}

void describe(Fields& fields, Takes& takes) {
  fields.optional("dtypes", takes.dtypes);
  fields.optional("state_dtypes", takes.state_dtypes);
  fields.optional("key_dims", takes.key_dims, {4, kRecurrentMaxKeyDim});
  fields.optional("value_dims", takes.value_dims, {1, kRecurrentMaxValueDim});
  fields.optional("features", takes.features);

  fields.optional("fast_key_dims", takes.fast_key_dims, {4, kRecurrentMaxKeyDim});
  fields.optional("shapes", takes.shapes);
  fields.optional("pad_slots", takes.pad_slots, {-1, 1024});
  fields.optional("prefill", takes.prefill);
  fields.optional("resumes", takes.resumes);
  fields.optional("options", takes.options);
  fields.optional("gates", takes.gates);
  fields.optional("state_layout", takes.state_layout);
  fields.optional("pad_output", takes.pad_output);
  fields.optional("roundings", takes.roundings);
  fields.optional("usual_shapes", takes.usual_shapes);
  fields.optional("adds_as_hopper", takes.adds_as_hopper);
  if (!takes.resumes && !takes.has(Feature::kReset))
    fields.fail("resumes", "is false, which needs the feature reset");
  for (const Shape& shape : takes.shapes) {
    if (shape.heads % shape.groups != 0 || shape.key_dim % 4 != 0)
      fields.fail("shapes",
                  "must have groups that divide their heads, and key_dim a multiple of 4");
  }
  if (takes.dtypes.empty() || contains(takes.dtypes, DType::kF32)) {
    fields.fail("dtypes", "must list bf16, f16 or both");
  }
  if (takes.state_dtypes.empty()) fields.fail("state_dtypes", "is empty");
  if (std::ranges::any_of(takes.key_dims, [](int size) { return size % 4 != 0; })) {
    fields.fail("key_dims", "must be multiples of 4");
  }
}

Takes takes_of(const Contract& contract, const std::string& op) {
  return parsed_takes<Takes>(contract, op);
}

}  // namespace samebits::harness::recurrent

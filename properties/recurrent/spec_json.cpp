// The file format of a recurrent case.
#include "properties/errors.h"
#include "properties/format/fields.h"
#include "properties/recurrent/recording.h"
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

void describe(Fields& fields, Serving& serving) {
  fields.optional("speculation", serving.speculation);
  fields.optional("pad_slot", serving.pad_slot, {-1, kMaxSlot});
  fields.optional("longest_row", serving.longest_row, kTokens);
  fields.optional("launches", serving.launches, {0, 10'000});
  fields.optional("log", serving.log);
}

void describe(Fields& fields, OwnView& own) {
  fields.required("tensor", own.tensor);
  describe(fields, own.view);
  fields.optional("head_gap", own.head_gap, {0, kMaxGap});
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
  fields.optional("own", layout.own);
}

void describe(Fields& fields, Values& values) {
  fields.optional("pattern", values.pattern);
  fields.optional("scale", values.scale);
  fields.optional("wide_gates", values.wide_gates);
}

void describe(Fields& fields, Recorded& recorded) {
  fields.optional("first", recorded.first, kTokens);
  fields.optional("tokens", recorded.tokens, kTokens);
  fields.optional("state", recorded.state, {.low = -1});
  fields.optional("window", recorded.window, {.low = -1});
}

void describe(Fields& fields, Request& request) {
  fields.optional("seed", request.seed);
  fields.optional("copies", request.copies, {1, kMaxRequests});
  fields.optional("values", request.values);
  fields.optional("resumed", request.resumed);
  fields.optional("prefix", request.prefix, {.low = 0});
  fields.optional("slot", request.slot, {-1, kMaxSlot});
  fields.optional("recorded", request.recorded);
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
  fields.optional("tensors", spec.tensors);
  fields.optional("breach", spec.breach);
  fields.required("requests", spec.requests);
  fields.required("steps", spec.steps);
}

Spec parse_spec(std::string_view json, const std::string& source,
                const std::filesystem::path& folder) {
  Spec spec;
  Fields::read(json, source, [&](Fields& fields) {
    fields.object(spec);
    if (!spec.breach.empty())
      throw InputError("{}: the call breaks the contract: {}", source, spec.breach);
    try {
      if (spec.names_files()) attach_recording(spec, folder);
    } catch (const InputError& error) {
      fields.fail("tensors", fmt::format("cannot be used: {}", error.what()));
    }
    if (const auto problem = problem_with(spec)) fields.fail(problem->field, problem->complaint);
  });
  return spec;
}

std::string spec_json(const Spec& spec, bool indent) { return to_json(spec, indent); }

}  // namespace samebits::harness::recurrent

#include "properties/recurrent/adapt.h"

#include <fmt/format.h>

#include "properties/recurrent/models.h"

namespace samebits::harness::recurrent {
namespace {

Spec spec_of(const std::string& op) {
  Spec spec;
  spec.header.op = op;
  return spec;
}

/// With few heads, so that a case has room for long prompts.
Shape within(const Takes& takes, Shape shape) {
  const auto pick = [](const std::vector<int>& sizes, int& size) {
    if (!sizes.empty() && !contains(sizes, size)) size = sizes.front();
  };
  pick(takes.value_dims, shape.value_dim);
  pick(takes.key_dims, shape.key_dim);
  return shape;
}

void take_usual_form(Spec& spec, const Takes& takes) {
  Geometry& geometry = spec.geometry;
  if (!contains(takes.dtypes, geometry.dtype)) geometry.dtype = takes.dtypes.front();
  if (!contains(takes.state_dtypes, geometry.state_dtype))
    geometry.state_dtype = takes.state_dtypes.front();
  geometry.weight_dtype = geometry.dtype;
  spec.options = takes.usual_options();
  spec.serving.pad_slot = takes.pad_slots.empty() ? -1 : takes.pad_slots.front();
}

}  // namespace

std::vector<Spec> first_specs(const Contract& contract, const std::string& op) {
  const Takes takes = takes_of(contract, op);
  Spec spec = spec_of(op);
  spec.header.properties = {Property::kLive, Property::kAccuracy};
  // A square state, which a kernel can misread without an error.
  spec.take_shape(takes.drawn_shapes().empty() ? within(takes, {4, 2, 64, 64})
                                               : takes.drawn_shapes().front());
  take_usual_form(spec, takes);
  spec.requests = {{.seed = 1, .resumed = spec.has_batch() && takes.resumes}};
  std::vector<Spec> specs;
  for (const Row& row : {Row{0}, Row{0, RowKind::kPrefill, 5}}) {
    spec.steps = {{{row}}};
    if (lacking(spec, takes).empty()) specs.push_back(spec);
  }
  return specs;
}

std::string focus(const Contract& contract, const std::string& op, const ModelConfig* model) {
  Takes takes = takes_of(contract, op);
  if (model != nullptr) {
    const auto shape = shape_in(*model, spec_of(op));
    if (!shape) return "";
    takes.usual_shapes = {*shape};
  } else if (takes.drawn_shapes().empty()) {
    const bool is_mamba2 = spec_of(op).is_mamba2();
    takes.usual_shapes = {within(takes, is_mamba2 ? Shape{4, 2, 64, 64} : Shape{4, 2, 128, 128}),
                          within(takes, is_mamba2 ? Shape{3, 1, 80, 128} : Shape{1, 1, 64, 64})};
  }
  return to_json(takes);
}

std::vector<std::string> left_out(const Contract& contract, const std::string& op) {
  const Takes takes = takes_of(contract, op);
  const Spec spec = spec_of(op);
  std::vector<std::string> list;
  const auto add = [&](bool is_left_out, std::string what) {
    if (is_left_out) list.push_back(std::move(what));
  };
  for (const DType dtype : all_of<DType>()) {
    add(dtype != DType::kF32 && !contains(takes.dtypes, dtype), std::string(name_of(dtype)));
    add(spec.has_scan() && !contains(takes.state_dtypes, dtype),
        fmt::format("{} state", name_of(dtype)));
  }
  add(!takes.drawn_shapes().empty(), fmt::format("all shapes but {}", takes.drawn_shapes().size()));
  for (const Feature feature : all_of<Feature>()) {
    const bool is_general = feature == Feature::kStrided || feature == Feature::kOptions;
    if (feature == Feature::kChunked) continue;  // Its cases are played all the same.
    const bool applies =
        feature == Feature::kConvWindow ? spec.has_conv() : is_general || spec.has_batch();
    add(applies && !takes.has(feature), std::string(name_of(feature)));
  }
  add(takes.has(Feature::kStrided) && !contract.negative_strides, "negative strides");
  add(!takes.prefill, "prefill");
  add(!takes.resumes, "initial states");
  return list;
}

std::string compiled_form_of(const Spec& spec) {
  return to_json(spec.shape()) + to_json(spec.options) +
         fmt::format("{} {}", name_of(spec.geometry.dtype), name_of(spec.geometry.state_dtype));
}

Spec with_usual_options(Spec spec, const Contract& contract) {
  const Takes takes = takes_of(contract, spec.header.op);
  const Numerics numerics = takes.numerics_for(spec.options);
  if (spec.options == Options{.numerics = spec.options.numerics})
    spec.options = takes.usual_options();
  spec.options.numerics = numerics;
  if (!takes.pad_slots.empty()) spec.serving.pad_slot = takes.pad_slots.front();
  for (Request& request : spec.requests) request.resumed = request.resumed && takes.resumes;
  return spec;
}

bool is_taken(const Spec& spec, const Contract& contract) {
  const Takes takes = takes_of(contract, spec.header.op);
  return lacking(spec, takes).empty() && spec.has_shape_among(takes.usual_shapes);
}

std::optional<Spec> adapted_to(Spec spec, const Contract& contract) {
  if (is_taken(spec, contract)) return std::nullopt;
  const Takes takes = takes_of(contract, spec.header.op);
  const std::vector<Shape>& shapes = takes.drawn_shapes();
  const Shape shape = shapes.empty() ? within(takes, spec.shape()) : shapes.front();
  spec.geometry = {spec.geometry.dtype, spec.geometry.state_dtype};
  spec.take_shape(shape);
  take_usual_form(spec, takes);
  if (!takes.has(Feature::kStrided)) spec.layout = {};
  return !problem_with(spec) && is_taken(spec, contract) ? std::optional(spec) : std::nullopt;
}

}  // namespace samebits::harness::recurrent

#include "properties/recurrent/operands.h"

#include "properties/recurrent/recording.h"

namespace samebits::harness::recurrent {
namespace {

void add_activations(const Spec& spec, std::vector<Operand>& operands) {
  const Geometry& geometry = spec.geometry;
  const auto add = [&](const char* name, Role role, std::vector<int64_t> shape) {
    operands.push_back({name, role, geometry.dtype, std::move(shape)});
  };
  const std::vector<int64_t> keys = {geometry.groups, geometry.key_dim};
  const std::vector<int64_t> values = out_shape_of(spec);
  if (spec.has_conv()) add("x", Role::kX, {spec.in_channels()});
  if (spec.op() == Op::kGatedNorm) add("x", Role::kX, values);
  if (spec.op() == Op::kGdn) {
    add("q", Role::kQuery, keys);
    add("k", Role::kKey, keys);
    add("v", Role::kValue, values);
  }
  if (spec.op() == Op::kMamba2) {
    add("x", Role::kValue, values);
    add("b", Role::kKey, keys);
    add("c", Role::kQuery, keys);
  }
  if (spec.has_norm() || (spec.op() == Op::kMamba2 && spec.options.z)) add("z", Role::kZ, values);
}

void add_rule(const Spec& spec, std::vector<Operand>& operands) {
  const Geometry& geometry = spec.geometry;
  const Options& options = spec.options;
  const DType gate_dtype = options.prepared_gates ? DType::kF32 : geometry.dtype;
  const auto add = [&](const char* name, Role role, DType dtype) {
    operands.push_back({name, role, dtype, {geometry.heads}});
  };
  if (spec.is_gdn()) {
    add("b", Role::kB, gate_dtype);
    add("a", Role::kA, gate_dtype);
    if (options.prepared_gates) return;
    add("a_log", Role::kRate, geometry.parameter_dtype);
  } else {
    add("dt", Role::kA, gate_dtype);
    add("a", Role::kRate, geometry.parameter_dtype);
    if (options.d) add("d", Role::kD, geometry.parameter_dtype);
  }
  if (options.dt_bias) add("dt_bias", Role::kDtBias, geometry.weight_dtype);
}

}  // namespace

std::vector<int64_t> out_shape_of(const Spec& spec) {
  if (spec.has_conv()) return {spec.out_channels()};
  return {spec.geometry.heads, spec.geometry.value_dim};
}

std::vector<Operand> operands_of(const Spec& spec) {
  const Geometry& geometry = spec.geometry;
  std::vector<Operand> operands;
  add_activations(spec, operands);
  if (spec.has_scan()) add_rule(spec, operands);
  if (spec.has_conv()) {
    operands.push_back({"conv_weight",
                        Role::kConvWeight,
                        geometry.weight_dtype,
                        {spec.in_channels(), geometry.width}});
    if (spec.options.conv_bias) {
      operands.push_back(
          {"conv_bias", Role::kConvBias, geometry.weight_dtype, {spec.in_channels()}});
    }
  }
  if (spec.has_norm()) {
    const bool is_shared = spec.is_layer() ? spec.is_gdn() : spec.options.shared_norm_weight;
    operands.push_back({"norm_weight",
                        Role::kNormWeight,
                        geometry.parameter_dtype,
                        {is_shared ? spec.norm_size() : spec.out_channels()}});
  }
  for (Operand& operand : operands) {
    // Gates and weights may each have any type.
    if (!spec.recording || operand.role < Role::kA) continue;
    if (const StoredTensor* stored = spec.recording->find(operand.name))
      operand.dtype = stored->float_type();
  }
  return operands;
}

}  // namespace samebits::harness::recurrent

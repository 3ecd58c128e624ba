#include "properties/recurrent/features.h"

#include <algorithm>
#include <utility>

#include "properties/case/features.h"

namespace samebits::harness::recurrent {
namespace {

void add_geometry_features(const Spec& spec, Features& features) {
  const Geometry& geometry = spec.geometry;
  features.add("{} state {}", name_of(geometry.dtype), name_of(geometry.state_dtype));
  features.add("weights {}", name_of(geometry.weight_dtype));
  features.add("parameters {}", name_of(geometry.parameter_dtype));
  features.add("value_dim {} whole {}", magnitude_of(geometry.value_dim),
               geometry.value_dim % 16 == 0);
  if (spec.has_conv()) features.add("width {} f32 {}", geometry.width, geometry.f32_conv_state);
  if (!spec.has_scan()) return;
  features.add("key_dim {} {}", geometry.key_dim / 32, name_of(spec.options.numerics));
  features.add("ratio {}", magnitude_of(geometry.heads / geometry.groups));
  features.add("decay {} prepared {}", name_of(spec.weights.decay), spec.options.prepared_gates);
}

void add_step_features(const Spec& spec, const Step& step, Features& features) {
  int64_t rows = 0;
  std::string_view before = "nothing";
  for (const Row& row : step.rows) {
    rows += spec.copies_of(row);
    const std::string_view kind = row.request < 0 ? "padding" : name_of(row.kind);
    features.add("{} of {}", kind, magnitude_of(row.tokens));
    features.add("{} after {}", kind, std::exchange(before, kind));
    features.add("{} moves {} snapshots {}", kind, row.move, !row.snapshots.empty());
    if (row.kind != RowKind::kVerify) continue;
    features.add("{} accepts any {} all {}", name_of(spec.serving.speculation), row.accept > 0,
                 row.accept == row.tokens);
  }
  features.add("rows {}", magnitude_of(rows));
}

}  // namespace

std::vector<std::string> coarse_features(const Spec& spec) {
  Features features;
  add_geometry_features(spec, features);
  const Layout& layout = spec.layout;
  features.add_view("activations", layout.activations);
  features.add_view("out", layout.out);
  features.add_view("pools", layout.pools);
  features.add("far {} fused {}", name_of(layout.far), layout.fused);
  features.add("steps {}", magnitude_of(std::ssize(spec.steps)));
  for (const Request& request : spec.requests) {
    features.add("{} resumed {}", name_of(request.values.pattern), request.resumed);
    features.add("shared prefix {}", request.prefix > 0);
  }
  for (const Step& step : spec.steps) add_step_features(spec, step, features);
  return std::move(features).all();
}

}  // namespace samebits::harness::recurrent

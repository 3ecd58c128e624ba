// The geometries of real models, which the plan's tests, the edge cases and the generators share.
#pragma once

#include <string>
#include <vector>

#include "properties/recurrent/spec.h"

namespace samebits::harness::recurrent {

struct Model {
  std::string name;
  bool is_gdn;
  Geometry geometry;
};

/// Each at every tensor-parallel split up to 8 that divides its heads.
std::vector<Model> model_shards();

/// The sizes of the spec's operator on one rank, if the model has that operator.
std::optional<Shape> shape_in(const ModelConfig& config, const Spec& spec);

}  // namespace samebits::harness::recurrent

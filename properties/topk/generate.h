#pragma once

#include <string>
#include <vector>

#include "properties/topk/spec.h"

namespace samebits::harness::topk {

// These draw their randomness as `properties/case/draw.h` does, inside rc::gen::exec.

/// A case within the target's contract and budget.
Spec draw_spec(const Contract& contract, const Takes& takes, const std::string& op);
/// A case of exactly the edge's shape.
Spec draw_spec_at(const Edge& edge, const Takes& takes, const std::string& op);

/// Sets a request's `scores` and `marks`, for rows of about `length`.
void draw_scores(Request& request, int length, const Geometry& geometry, const Takes& takes);
Hints draw_hints(int length);

}  // namespace samebits::harness::topk

// Random serving histories. The draws may be used only inside rc::gen::exec.
#pragma once

#include <string>

#include "properties/recurrent/models.h"
#include "properties/recurrent/spec.h"

namespace samebits::harness::recurrent {

Spec draw_spec(const Contract& contract, const Takes& takes, const std::string& op);

/// One mixed batch at a real geometry.
Spec draw_spec_for(const Model& model, const Takes& takes, const std::string& op);

/// Adds requests and steps that cost about `work`.
void draw_history(Spec& spec, const Takes& takes, const Budget& budget, int64_t work);

}  // namespace samebits::harness::recurrent

// Cases for a target that takes less than our own kernels do.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "properties/topk/spec.h"

namespace samebits::harness::topk {

// As `Family` has them.
std::vector<Spec> first_specs(const Contract& contract, const std::string& op);
std::string focus(const Contract& contract, const std::string& op, const ModelConfig* model);
std::vector<std::string> left_out(const Contract& contract, const std::string& op);

std::string compiled_form_of(const Spec& spec);
Spec with_switches(Spec spec, const Switches& switches);
Spec with_usual_options(Spec spec, const Contract& contract);
/// Whether it is within the contract, and of a size that the run is steered to.
bool is_taken(const Spec& spec, const Contract& contract);
/// The nearest spec that is, or nothing if this one is.
std::optional<Spec> adapted_to(Spec spec, const Contract& contract);

}  // namespace samebits::harness::topk

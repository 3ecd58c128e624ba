#pragma once

#include <memory>
#include <string>
#include <vector>

#include "properties/recurrent/spec.h"

namespace samebits::harness::recurrent {

std::vector<Spec> benchmark_specs(const std::string& op);
std::unique_ptr<Workload> make_workload(const Spec& spec, Trial& trial, int variant);

}  // namespace samebits::harness::recurrent

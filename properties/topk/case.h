#pragma once

#include "properties/case/spec_case.h"
#include "properties/topk/adapt.h"
#include "properties/topk/benchmarks.h"
#include "properties/topk/features.h"
#include "properties/topk/shrink.h"
#include "properties/topk/subject.h"

namespace samebits::harness::topk {

void save_spec(const Spec& spec, const std::filesystem::path& path);
bool check_property(Property property, Subject& subject);

using TopkCase = SpecCase<Spec, Subject>;

}  // namespace samebits::harness::topk

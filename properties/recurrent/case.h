#pragma once

#include "properties/case/spec_case.h"
#include "properties/recurrent/adapt.h"
#include "properties/recurrent/benchmarks.h"
#include "properties/recurrent/features.h"
#include "properties/recurrent/shrink.h"
#include "properties/recurrent/subject.h"

namespace samebits::harness::recurrent {

void save_spec(const Spec& spec, const std::filesystem::path& path);
bool check_property(Property property, Subject& subject);

using RecurrentCase = SpecCase<Spec, Subject>;

}  // namespace samebits::harness::recurrent

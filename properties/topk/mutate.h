// What a fuzzer needs of a case. The result of a change may be invalid, though each field is in
// range.
#pragma once

#include "properties/topk/spec.h"

namespace samebits::harness::topk {

// These draw their randomness as `properties/case/draw.h` does, inside rc::gen::exec.
void mutate(Spec& spec, const Contract& contract);
void cross(Spec& spec, const Spec& donor);

}  // namespace samebits::harness::topk

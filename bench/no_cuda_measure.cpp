// Takes the place of measure.cpp in a build with no CUDA toolkit.
#include "bench/measure.h"
#include "properties/errors.h"

namespace samebits::bench {

harness::Verdict measure(const harness::Target& /*target*/, const harness::Case& /*subject*/) {
  throw harness::EnvironmentError("timing needs a build with the CUDA toolkit");
}

}  // namespace samebits::bench

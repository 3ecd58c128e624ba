#include "kernels/recurrent/mamba2_rule.h"
#include "kernels/recurrent/scan.h"

namespace samebits::recurrent {

namespace mamba2 {
SB_DEFINE_PROBES
}

Status launch_scan(const Device& device, const ScanPlan& plan, const BatchArgs& batch,
                   const ScanTensors& tensors, const Mamba2Rule& rule, Stream stream) {
  return launch_rule(device, plan, batch, tensors, mamba2::rule_for(rule, tensors), stream);
}

}  // namespace samebits::recurrent

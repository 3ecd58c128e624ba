#include "kernels/recurrent/gdn_rule.h"
#include "kernels/recurrent/scan.h"

namespace samebits::recurrent {

namespace gdn {
SB_DEFINE_PROBES
}

Status launch_scan(const Device& device, const ScanPlan& plan, const BatchArgs& batch,
                   const ScanTensors& tensors, const GdnRule& rule, Stream stream) {
  return launch_rule(device, plan, batch, tensors, gdn::rule_for(rule, tensors), stream);
}

}  // namespace samebits::recurrent

#include "kernels/chunked/launch.h"
#include "kernels/recurrent/gdn_rule.h"

namespace samebits::recurrent {

namespace chunked_gdn {
SB_DEFINE_PROBES
}

Status launch_chunks(const Device& device, const ChunkKernel& kernel, const BatchArgs& batch,
                     const ScanTensors& tensors, const GdnRule& rule, Stream stream) {
  return chunked::launch_rule(device, kernel, batch, tensors, gdn::rule_for(rule, tensors), stream);
}

}  // namespace samebits::recurrent

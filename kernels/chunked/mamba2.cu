#include "kernels/chunked/launch.h"
#include "kernels/recurrent/mamba2_rule.h"

namespace samebits::recurrent {

namespace chunked_mamba2 {
SB_DEFINE_PROBES
}

Status launch_chunks(const Device& device, const ChunkKernel& kernel, const BatchArgs& batch,
                     const ScanTensors& tensors, const Mamba2Rule& rule, Stream stream) {
  return chunked::launch_rule(device, kernel, batch, tensors, mamba2::rule_for(rule, tensors),
                              stream);
}

}  // namespace samebits::recurrent

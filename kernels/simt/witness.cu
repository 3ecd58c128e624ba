#include "kernels/simt/witness.h"

#include "kernels/simt/device.h"

namespace samebits::simt {
namespace {

SB_KERNEL(1) void do_nothing() {}

}  // namespace

const void* architecture_witness() { return reinterpret_cast<const void*>(do_nothing); }

}  // namespace samebits::simt

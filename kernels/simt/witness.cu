#include "kernels/simt/witness.h"

#include "kernels/simt/device.h"

namespace samebits::simt {
namespace {

SB_KERNEL(SB_HAS_GROUP_PRODUCTS ? kWitnessThreadsOn90a : 1) void do_nothing() {}

}  // namespace

const void* architecture_witness() { return reinterpret_cast<const void*>(do_nothing); }

}  // namespace samebits::simt

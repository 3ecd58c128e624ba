// Takes the place of cuda_space.cpp in a build with no CUDA toolkit.
#include "properties/errors.h"
#include "properties/memory/space.h"

namespace samebits::harness {

constexpr const char* kNoCuda = "this samebits was built without the CUDA toolkit";

std::unique_ptr<Space> make_cuda_space(int /*lanes*/) { throw EnvironmentError("{}", kNoCuda); }

int visible_gpus() { return 0; }

void copy_from_gpu(void* /*to*/, const void* /*from*/, size_t /*bytes*/, Stream /*stream*/) {
  throw EnvironmentError("{}", kNoCuda);
}

Graph capture_cuda_graph(Stream /*stream*/, const std::function<void()>& /*enqueue*/) {
  throw EnvironmentError("{}", kNoCuda);
}

}  // namespace samebits::harness

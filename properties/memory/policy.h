// Runs Thrust algorithms where the memory is. For .cu files, which the host compiler builds when
// there is no toolkit.
#pragma once

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system_error.h>

#include <cstdint>
#include <vector>

#include "properties/memory/space.h"

namespace samebits::harness {

/// Thrust's scratch memory, from the space's pool. Its own would cost more than most algorithms do.
class Scratch {
 public:
  using value_type = char;

  explicit Scratch(Space& space) : space_(space) {}
  char* allocate(ptrdiff_t bytes) {
    return reinterpret_cast<char*>(held_.emplace_back(space_.allocate(bytes)).get());
  }
  void deallocate(char* /*memory*/, size_t /*bytes*/) {}

 private:
  Space& space_;
  std::vector<Allocation> held_;
};

/// On a GPU it may return before it is done. The harness's own work is all on one stream.
template <class Algorithm>
auto with_policy([[maybe_unused]] Space& space, Algorithm algorithm) {
#ifdef __CUDACC__
  try {
    Scratch scratch(space);
    if (space.is_cuda()) return algorithm(thrust::cuda::par_nosync(scratch));
  } catch (const thrust::system_error& error) {
    throw_device_fault(error.what());
  }
#endif
  return algorithm(thrust::host);
}

template <class Body>
void for_each_index(Space& space, int64_t count, const Body& body) {
  with_policy(space, [&](auto policy) {
    thrust::for_each_n(policy, thrust::counting_iterator<int64_t>(0), count, body);
  });
}

}  // namespace samebits::harness

// Runs Thrust algorithms where the memory is. For .cu files, which the host compiler builds when
// there is no toolkit.
#pragma once

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system_error.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "numerics/portable.h"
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
    if (space.is_cuda()) return algorithm(thrust::cuda::par_nosync(scratch).on(space.own_stream()));
  } catch (const thrust::system_error& error) {
    throw_device_fault(error.what());
  }
#endif
  return algorithm(thrust::host);
}

template <class Body>
void start_loop(Space& space, int64_t count, const Body& body) {
  with_policy(space, [&](auto policy) {
    thrust::for_each_n(policy, thrust::counting_iterator<int64_t>(0), count, body);
  });
}

/// Several loops, end to end.
template <class Body>
struct JoinedLoops {
  const int64_t* ends;
  const Body* bodies;

  SB_PORTABLE void operator()(int64_t index) const {
    int loop = 0;
    while (index >= ends[loop]) ++loop;
    const Body body = bodies[loop];
    body(loop == 0 ? index : index - ends[loop - 1]);
  }
};

template <class Body>
class LoopsOf final : public Loops {
 public:
  explicit LoopsOf(Space& space) : space_(space) {}

  void add(int64_t count, const Body& body, const std::vector<Allocation>& needed) {
    ends_.push_back((ends_.empty() ? 0 : ends_.back()) + count);
    bodies_.push_back(body);
    needed_.insert(needed_.end(), needed.begin(), needed.end());
  }

  void launch() override {
    const Allocation ends = space_.share(ends_);
    const Allocation bodies = space_.share(bodies_);
    start_loop(space_, ends_.back(),
               JoinedLoops<Body>{reinterpret_cast<const int64_t*>(ends.get()),
                                 reinterpret_cast<const Body*>(bodies.get())});
  }

 private:
  Space& space_;
  std::vector<int64_t> ends_;
  std::vector<Body> bodies_;
  std::vector<Allocation> needed_;
};

/// `needed` is kept until the loop has started, which `Space::together` may put off.
template <class Body>
void for_each_index(Space& space, int64_t count, const Body& body,
                    const std::vector<Allocation>& needed = {}) {
  constexpr int64_t kWorthALaunch = 1 << 18;
  if (count == 0) return;
  std::unique_ptr<Loops>* waiting =
      space.is_cuda() && count < kWorthALaunch ? space.waiting_loops(typeid(Body)) : nullptr;
  if (waiting == nullptr) {
    start_loop(space, count, body);
    return;
  }
  if (!*waiting) *waiting = std::make_unique<LoopsOf<Body>>(space);
  static_cast<LoopsOf<Body>&>(**waiting).add(count, body, needed);
}

}  // namespace samebits::harness

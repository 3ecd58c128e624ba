#include "bench/measure.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "bench/floor.h"
#include "properties/case/trial.h"
#include "properties/memory/cuda_check.h"

namespace samebits::bench {
namespace {

using namespace harness;

constexpr size_t kFewestCalls = 20;
constexpr size_t kMostCalls = 256;
constexpr int kReplays = 15;
constexpr size_t kEvictionBytes = size_t{256} << 20;
/// Inputs that add up to this push each other out of L2, so they can take turns.
constexpr size_t kEnoughBytes = size_t{1} << 30;

void require(const Status& status) {
  if (!status.ok()) throw DeviceFault("{}", status.message());
}

class ColdTimer {
 public:
  explicit ColdTimer(Space& space)
      : stream_(space.stream(0)), evictor_(space.allocate(kEvictionBytes)) {
    space.synchronize();
    require(device_of(evictor_.get(), device_));
  }

  void move(std::byte* memory, const Traffic& traffic) const {
    require(move_bytes(device_, memory, traffic.read, traffic.written, stream_));
  }

  /// The median microseconds of one call.
  [[nodiscard]] double time(const Graph& graph, size_t calls) const {
    const auto start = make_event();
    const auto stop = make_event();
    std::vector<float> milliseconds(kReplays);
    for (float& elapsed : milliseconds) {
      move(evictor_.get(), {kEvictionBytes});
      cuda_check(cudaEventRecord(start.get(), stream_));
      graph.launch(stream_);
      cuda_check(cudaEventRecord(stop.get(), stream_));
      cuda_check(cudaEventSynchronize(stop.get()));
      cuda_check(cudaEventElapsedTime(&elapsed, start.get(), stop.get()));
    }
    std::ranges::sort(milliseconds);
    return milliseconds[kReplays / 2] * 1000.0 / static_cast<double>(calls);
  }

 private:
  static std::shared_ptr<CUevent_st> make_event() {
    cudaEvent_t event = nullptr;
    cuda_check(cudaEventCreate(&event));
    return {event, cudaEventDestroy};
  }

  Stream stream_;
  Allocation evictor_;
  Device device_;
};

/// The microseconds of a call, and of its floor.
std::pair<double, double> time_case(Trial& trial, const Case& subject) {
  const ColdTimer timer(trial.space());
  std::vector<std::unique_ptr<Workload>> inputs;
  inputs.push_back(subject.workload(trial, 0));
  const Traffic traffic = inputs[0]->traffic();
  // Writes cost their time only once there are too many to stay in L2.
  const size_t calls = traffic.written == 0
                           ? kFewestCalls
                           : std::clamp(kEvictionBytes / traffic.written, kFewestCalls, kMostCalls);
  const size_t pitch = (std::max(traffic.read, traffic.written) / 256 + 1) * 256;
  while (inputs.size() < std::clamp<size_t>(kEnoughBytes / pitch, 2, calls)) {
    inputs.push_back(subject.workload(trial, static_cast<int>(inputs.size())));
  }
  const Allocation scratch = trial.space().allocate(pitch * inputs.size());
  const auto time_of = [&](const auto& start) {
    start(inputs.size() -
          1);  // A kernel's first launch loads its code, which a capture may not do.
    trial.wait();
    const Graph graph = trial.capture([&] {
      for (size_t turn = 0; turn < calls; ++turn) start(turn % inputs.size());
    });
    return timer.time(graph, calls);
  };
  const double call = time_of([&](size_t input) { inputs[input]->enqueue(); });
  const double floor =
      time_of([&](size_t input) { timer.move(scratch.get() + input * pitch, traffic); });
  // This one is the case itself, and only the timed graph has written its output.
  inputs.front()->verify();
  return {call, floor};
}

}  // namespace

Verdict measure(const Target& target, const Case& subject) {
  std::pair<double, double> times;
  Trial trial(target, {Property::kAccuracy});
  trial.check(Property::kAccuracy, [&] {
    times = time_case(trial, subject);
    return true;
  });
  Verdict verdict = std::move(trial).verdict();
  std::tie(verdict.microseconds, verdict.floor_microseconds) = times;
  return verdict;
}

}  // namespace samebits::bench

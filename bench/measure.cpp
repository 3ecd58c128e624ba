#include "bench/measure.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "bench/read_floor.h"
#include "properties/case/trial.h"
#include "properties/memory/cuda_check.h"

namespace samebits::bench {
namespace {

using namespace harness;

constexpr int kCallsPerGraph = 20;
constexpr int kReplays = 15;
constexpr size_t kEvictionBytes = size_t{256} << 20;
/// Inputs this large push each other out of L2, so a few can take turns.
constexpr int64_t kLargeWork = 1 << 26;
constexpr int kLargeInputs = 5;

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

  void read(std::span<const std::byte> memory) const {
    require(read_all(device_, memory, stream_));
  }

  /// The median microseconds of one call.
  [[nodiscard]] double time(const Graph& graph) const {
    const auto start = make_event();
    const auto stop = make_event();
    std::vector<float> milliseconds(kReplays);
    for (float& elapsed : milliseconds) {
      read({evictor_.get(), kEvictionBytes});
      cuda_check(cudaEventRecord(start.get(), stream_));
      graph(stream_);
      cuda_check(cudaEventRecord(stop.get(), stream_));
      cuda_check(cudaEventSynchronize(stop.get()));
      cuda_check(cudaEventElapsedTime(&elapsed, start.get(), stop.get()));
    }
    std::ranges::sort(milliseconds);
    return milliseconds[kReplays / 2] * 1000.0 / kCallsPerGraph;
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

void time_case(Trial& trial, const Case& subject, Measurement& result) {
  const ColdTimer timer(trial.space());
  std::vector<std::unique_ptr<Workload>> inputs(subject.work({}) < kLargeWork ? kCallsPerGraph
                                                                              : kLargeInputs);
  for (size_t variant = 0; variant < inputs.size(); ++variant) {
    inputs[variant] = subject.workload(trial, static_cast<int>(variant));
  }
  const auto graph_of = [&](const auto& call) {
    return trial.capture([&] {
      for (size_t turn = 0; turn < kCallsPerGraph; ++turn) call(*inputs[turn % inputs.size()]);
    });
  };
  // A kernel's first launch loads its code, which a capture may not do.
  inputs.back()->enqueue();
  timer.read(inputs.back()->input());
  trial.wait();

  result.microseconds = timer.time(graph_of([](Workload& input) { input.enqueue(); }));
  result.floor_microseconds =
      timer.time(graph_of([&](Workload& input) { timer.read(input.input()); }));
  // This one is the case itself, and only the timed graph has written its output.
  inputs.front()->verify();
}

}  // namespace

Measurement measure(const Target& target, const Case& subject, const std::string& name) {
  Measurement result = {subject.header().op, name};
  Trial trial(target, {Property::kAccuracy});
  trial.check(Property::kAccuracy, [&] {
    time_case(trial, subject, result);
    return true;
  });
  result.verdict = std::move(trial).verdict();
  return result;
}

}  // namespace samebits::bench

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "properties/errors.h"
#include "properties/memory/cuda_check.h"
#include "properties/memory/cuda_memory.h"
#include "properties/memory/space.h"
#include "properties/parallel.h"

namespace samebits::harness {
namespace {

class Queue {
 public:
  Queue() { cuda_check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }

  Stream use() {
    is_used_ = true;
    return stream_;
  }
  void wait() {
    if (std::exchange(is_used_, false)) cuda_check(cudaStreamSynchronize(stream_));
  }

 private:
  Stream stream_ = nullptr;
  bool is_used_ = false;
};

class CudaSpace final : public Space {
 public:
  explicit CudaSpace(int lanes) : lanes_(lanes), memory_(own_.use(), lanes == 1) {}

  [[nodiscard]] bool is_cuda() const override { return true; }
  [[nodiscard]] int oracle_threads() const override { return oracle_threads_; }

  Allocation allocate(size_t bytes) override {
    own_.use();
    return memory_.on_device(bytes);
  }
  Allocation allocate_shared(size_t bytes) override { return memory_.pinned(bytes); }

  Allocation allocate_bands(const Bands& bands) override {
    own_.use();
    return memory_.on_device(bands);
  }

  // Through pinned memory. The driver's own way with other memory keeps all lanes waiting.
  void copy_in(void* to, const void* from, size_t bytes) override {
    for (size_t done = 0; done < bytes; done += kMostSharedBytes) {
      const size_t part = std::min(bytes - done, kMostSharedBytes);
      const Allocation staged = allocate_shared(part);
      std::memcpy(staged.get(), static_cast<const std::byte*>(from) + done, part);
      copy_now(static_cast<std::byte*>(to) + done, staged.get(), part);
    }
  }

  void copy_out(void* to, const void* from, size_t bytes) override {
    for (size_t done = 0; done < bytes; done += kMostSharedBytes) {
      const size_t part = std::min(bytes - done, kMostSharedBytes);
      const Allocation staged = allocate_shared(part);
      copy_now(staged.get(), static_cast<const std::byte*>(from) + done, part);
      std::memcpy(static_cast<std::byte*>(to) + done, staged.get(), part);
    }
  }

  Stream stream(int index) override { return targets_.at(index).use(); }
  Stream own_stream() override { return own_.use(); }

  void synchronize() override {
    if (lanes_ == 1) {
      // A target may have put work on streams of its own.
      cuda_check(cudaDeviceSynchronize());
    } else {
      own_.wait();
      for (Queue& queue : targets_) queue.wait();
    }
    memory_.note_idle_stream();
  }

 private:
  void copy_now(void* to, const void* from, size_t bytes) {
    cuda_check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, own_.use()));
    own_.wait();
  }

  int lanes_;
  int oracle_threads_ = lanes_ == 1 ? usable_processors() : 1;
  Queue own_;
  std::array<Queue, kStreams> targets_;
  CudaMemory memory_;
};

}  // namespace

std::unique_ptr<Space> make_cuda_space(int lanes) {
  if (const auto error = cudaSetDevice(0)) {
    throw EnvironmentError("no usable GPU: {}", cudaGetErrorString(error));
  }
  return std::make_unique<CudaSpace>(lanes);
}

int visible_gpus() {
  int count = 0;
  cudaGetDeviceCount(&count);
  return count;
}

void copy_from_gpu(void* to, const void* from, size_t bytes, Stream stream) {
  cuda_check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
  cuda_check(cudaStreamSynchronize(stream));
}

void throw_device_fault(const char* what) { throw DeviceFault("{}", what); }

Graph capture_cuda_graph(Stream stream, const std::function<void()>& enqueue) {
  cudaGraph_t graph = nullptr;
  cuda_check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  try {
    enqueue();
  } catch (...) {
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    throw;
  }
  cuda_check(cudaStreamEndCapture(stream, &graph));
  size_t nodes = 0;
  cudaGraphGetNodes(graph, nullptr, &nodes);
  cudaGraphExec_t ready = nullptr;
  const cudaError_t error = cudaGraphInstantiate(&ready, graph, 0);
  cudaGraphDestroy(graph);
  cuda_check(error);
  const std::shared_ptr<CUgraphExec_st> owned(ready, cudaGraphExecDestroy);
  return {[owned](Stream on) { cuda_check(cudaGraphLaunch(owned.get(), on)); }, nodes};
}

}  // namespace samebits::harness

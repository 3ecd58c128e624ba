#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "properties/errors.h"
#include "properties/memory/cuda_check.h"
#include "properties/memory/space.h"

namespace samebits::harness {
namespace {

class CudaSpace final : public Space {
 public:
  CudaSpace() {
    if (const auto error = cudaSetDevice(0)) {
      throw EnvironmentError("no usable GPU: {}", cudaGetErrorString(error));
    }
    for (Stream& stream : streams_) {
      cuda_check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    }
    // Without a reserve, most of a small case's time goes to mapping and unmapping its buffers.
    cudaMemPool_t pool = nullptr;
    uint64_t reserve = uint64_t{2} << 30;
    cuda_check(cudaDeviceGetDefaultMemPool(&pool, 0));
    cuda_check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &reserve));
  }

  [[nodiscard]] bool is_cuda() const override { return true; }

  Allocation allocate(size_t bytes) override {
    // The pool is slow to grow by gigabytes.
    const bool pooled = bytes < size_t{1} << 30;
    void* memory = nullptr;
    const cudaError_t error = pooled ? cudaMallocAsync(&memory, std::max<size_t>(bytes, 1), nullptr)
                                     : cudaMalloc(&memory, bytes);
    if (error == cudaErrorMemoryAllocation) {
      static_cast<void>(cudaGetLastError());
      throw Unsupported("too little GPU memory");
    }
    cuda_check(error);
    return {static_cast<std::byte*>(memory),
            [pooled](std::byte* used) { pooled ? cudaFreeAsync(used, nullptr) : cudaFree(used); }};
  }

  void copy(void* to, const void* from, size_t bytes) override {
    cuda_check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  }

  Stream stream(int index) override { return streams_.at(index); }
  void synchronize() override { cuda_check(cudaDeviceSynchronize()); }

 private:
  std::array<Stream, kStreams> streams_{};
};

}  // namespace

std::unique_ptr<Space> make_cuda_space() { return std::make_unique<CudaSpace>(); }

void throw_device_fault(const char* what) { throw DeviceFault("{}", what); }

Graph capture_cuda_graph(Stream stream, const std::function<void()>& enqueue) {
  cudaGraph_t graph = nullptr;
  cuda_check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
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

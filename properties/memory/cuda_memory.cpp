#include "properties/memory/cuda_memory.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>

#include "properties/errors.h"
#include "properties/memory/cuda_check.h"

namespace samebits::harness {
namespace {

using Block = BlockCache::Block;

constexpr size_t kMostCachedBlocks = 1024;
constexpr size_t kGiantBytes = size_t{1} << 30;

/// Whether there was enough memory.
bool was_granted(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());
    return false;
  }
  cuda_check(error);
  return true;
}

size_t half_of_the_gpu() {
  size_t free = 0;
  size_t total = 0;
  cuda_check(cudaMemGetInfo(&free, &total));
  return total / 2;
}

/// Buffers whose rows lie gigabytes apart. The GPU holds only a few, so threads take turns.
struct Giants {
  std::recursive_mutex turn;
  BlockCache cache = {half_of_the_gpu(), cudaFree};

  /// Never destroyed, since CUDA shuts down first.
  static Giants& of_process() {
    static auto* giants = new Giants;
    return *giants;
  }

  Allocation allocate(size_t bytes, Stream stream) {
    auto lock = std::make_shared<std::unique_lock<std::recursive_mutex>>(turn);
    Block block = cache.take(bytes, SIZE_MAX);
    const auto ask = [&](size_t size) {
      block.bytes = size;
      return was_granted(cudaMalloc(reinterpret_cast<void**>(&block.memory), size));
    };
    // With room to spare, the block also serves the next case of about this size.
    if (block.memory == nullptr && !ask(bytes + bytes / 16)) {
      cache.clear();
      if (!ask(bytes)) throw Unsupported("too little GPU memory");
    }
    return {block.memory, [this, block, lock, stream](std::byte* /*memory*/) {
              cudaStreamSynchronize(stream);  // The next user has another.
              cache.give(block);
            }};
  }

  void make_room() {
    const std::scoped_lock lock(turn);
    cache.clear();
  }
};

}  // namespace

Block BlockCache::take(size_t least_bytes, size_t most_bytes) {
  const auto found = blocks_.lower_bound(least_bytes);
  if (found == blocks_.end() || found->first > most_bytes) return {};
  const Block block = {found->second, found->first};
  bytes_ -= block.bytes;
  blocks_.erase(found);
  return block;
}

void BlockCache::give(Block block) {
  if (block.bytes > most_bytes_) {
    release_(block.memory);
    return;
  }
  if (bytes_ + block.bytes > most_bytes_ || blocks_.size() == kMostCachedBlocks) clear();
  bytes_ += block.bytes;
  blocks_.emplace(block.bytes, block.memory);
}

void BlockCache::clear() {
  for (const auto& [bytes, memory] : blocks_) release_(memory);
  blocks_.clear();
  bytes_ = 0;
}

CudaMemory::CudaMemory(Stream stream, bool exact_sizes)
    : stream_(stream),
      exact_sizes_(exact_sizes),
      on_device_(256 << 20, [stream](std::byte* memory) { cudaFreeAsync(memory, stream); }),
      pinned_(8 * Space::kMostSharedBytes, cudaFreeHost) {
  cudaMemPool_t pool = nullptr;
  uint64_t reserve = uint64_t{2} << 30;
  cuda_check(cudaDeviceGetDefaultMemPool(&pool, 0));
  cuda_check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &reserve));
  // Otherwise one thread's allocation may be made to wait for another's stream.
  int allowed = 0;
  cuda_check(cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &allowed));
}

Allocation CudaMemory::on_device(size_t bytes) {
  if (bytes >= kGiantBytes) return Giants::of_process().allocate(bytes, stream_);
  bytes = std::max<size_t>(exact_sizes_ ? bytes : std::bit_ceil(bytes), 1);
  Block block = on_device_.take(bytes, bytes);
  const auto ask = [&] {
    block.bytes = bytes;
    return was_granted(cudaMallocAsync(reinterpret_cast<void**>(&block.memory), bytes, stream_));
  };
  if (block.memory == nullptr && !ask()) {
    Giants::of_process().make_room();
    if (!ask()) throw Unsupported("too little GPU memory");
  }
  return {block.memory, [this, block](std::byte* /*memory*/) { on_device_.give(block); }};
}

Allocation CudaMemory::pinned(size_t bytes) {
  bytes = std::bit_ceil(std::max<size_t>(bytes, 4096));
  Block block = pinned_.take(bytes, bytes);
  if (block.memory == nullptr) {
    block.bytes = bytes;
    if (!was_granted(cudaMallocHost(reinterpret_cast<void**>(&block.memory), bytes))) {
      throw Unsupported("too little host memory");
    }
  }
  return {block.memory, [this, block](std::byte* /*memory*/) { released_.push_back(block); }};
}

void CudaMemory::note_idle_stream() {
  for (const Block& block : released_) pinned_.give(block);
  released_.clear();
}

}  // namespace samebits::harness

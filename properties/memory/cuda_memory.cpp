#include "properties/memory/cuda_memory.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "properties/errors.h"
#include "properties/memory/comb.h"
#include "properties/memory/cuda_check.h"

namespace samebits::harness {
namespace {

using Block = BlockCache::Block;

constexpr size_t kMostCachedBlocks = 1024;
constexpr size_t kGiantBytes = size_t{1} << 30;
constexpr size_t kPinnedBytes = 8 * Space::kMostSharedBytes;
/// Past 2^32 elements of 4 bytes, with room to move.
constexpr int64_t kCombBytes = int64_t{18} << 30;

/// Whether there was enough memory.
bool was_granted(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());
    return false;
  }
  cuda_check(error);
  return true;
}

size_t gpu_bytes() {
  size_t free = 0;
  size_t total = 0;
  cuda_check(cudaMemGetInfo(&free, &total));
  return total;
}

Allocation new_pinned(size_t bytes) {
  void* memory = nullptr;
  if (!was_granted(cudaMallocHost(&memory, bytes))) throw Unsupported("too little host memory");
  // Freeing waits for the device.
  return {static_cast<std::byte*>(memory), cudaFreeHost};
}

/// The far buffers of all lanes, in one block.
struct SharedComb {
  std::mutex mutex;
  Comb comb{kCombBytes};
  void* memory = nullptr;

  /// Never destroyed, since CUDA shuts down first.
  static SharedComb& of_process() {
    static auto* shared = new SharedComb;
    return *shared;
  }

  /// Null if there is no room.
  Allocation allocate(const Bands& bands, Stream stream) {
    const std::scoped_lock lock(mutex);
    if (memory == nullptr &&
        (gpu_bytes() < 2 * kCombBytes || !was_granted(cudaMalloc(&memory, kCombBytes))))
      return nullptr;
    const auto offset = comb.take(bands);
    if (!offset) return nullptr;
    return {static_cast<std::byte*>(memory) + *offset,
            [this, bands, stream, at = *offset](std::byte* /*memory*/) {
              cudaStreamSynchronize(stream);  // The next user has another.
              const std::scoped_lock lock(mutex);
              comb.give(at, bands);
            }};
  }
};

/// Buffers of gigabytes. The GPU holds only a few, so threads take turns.
struct Giants {
  std::recursive_mutex turn;
  BlockCache cache = {gpu_bytes() / 2, cudaFree};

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
      pinned_(new_pinned(kPinnedBytes)) {
  cudaMemPool_t pool = nullptr;
  uint64_t reserve = gpu_bytes() / 8;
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

Allocation CudaMemory::on_device(const Bands& bands) {
  const bool is_far = bands.count > 1 && bands.extent() >= static_cast<int64_t>(kGiantBytes) / 16;
  const Allocation laid =
      is_far && !exact_sizes_ ? SharedComb::of_process().allocate(bands, stream_) : nullptr;
  return laid ? laid : on_device(bands.extent());
}

Allocation CudaMemory::pinned(size_t bytes) {
  bytes = (bytes + 255) / 256 * 256;
  if (pinned_used_ + bytes > kPinnedBytes && pinned_.use_count() == 1) {
    cuda_check(cudaStreamSynchronize(stream_));
    pinned_used_ = 0;
  }
  if (pinned_used_ + bytes > kPinnedBytes) return new_pinned(bytes);
  return {pinned_, pinned_.get() + std::exchange(pinned_used_, pinned_used_ + bytes)};
}

void CudaMemory::note_idle_stream() {
  if (pinned_.use_count() == 1) pinned_used_ = 0;
}

}  // namespace samebits::harness

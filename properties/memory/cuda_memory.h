// Keeps GPU and pinned memory for reuse. Asking the driver each time would be most of a small case.
#pragma once

#include <cstddef>
#include <functional>
#include <map>

#include "properties/memory/space.h"

namespace samebits::harness {

/// Free blocks, by size.
class BlockCache {
 public:
  using Release = std::function<void(std::byte*)>;

  BlockCache(size_t most_bytes, Release release)
      : most_bytes_(most_bytes), release_(std::move(release)) {}
  ~BlockCache() { clear(); }
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;

  struct Block {
    std::byte* memory = nullptr;
    size_t bytes = 0;
  };

  /// The smallest block in the range, or an empty one.
  Block take(size_t least_bytes, size_t most_bytes);
  void give(Block block);
  void clear();

 private:
  size_t most_bytes_;
  size_t bytes_ = 0;
  Release release_;
  std::multimap<size_t, std::byte*> blocks_;
};

/// For one thread, whose use of the memory is ordered by `stream`.
class CudaMemory {
 public:
  /// Only with `exact_sizes` can compute-sanitizer tell where a buffer ends.
  CudaMemory(Stream stream, bool exact_sizes);
  CudaMemory(const CudaMemory&) = delete;
  CudaMemory& operator=(const CudaMemory&) = delete;

  Allocation on_device(size_t bytes);
  Allocation on_device(const Bands& bands);
  Allocation pinned(size_t bytes);
  /// The host writes pinned memory at once, so it is reused only after this.
  void note_idle_stream();

 private:
  Stream stream_;
  bool exact_sizes_;
  BlockCache on_device_;
  /// Handed out from its start, until all of it is free.
  Allocation pinned_;
  size_t pinned_used_ = 0;
};

}  // namespace samebits::harness

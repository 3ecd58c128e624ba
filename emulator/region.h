#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <span>

#include "emulator/sanitizers.h"

namespace samebits::emulator {

/// Memory between two inaccessible gaps: a fiber's stack, or a block's shared memory.
class Region {
 public:
  explicit Region(size_t bytes)
      : bytes_(bytes), mapping_(map(nullptr, bytes + 2 * kGap, PROT_NONE)) {
    map(mapping_ + kGap, bytes_, PROT_READ | PROT_WRITE);
  }
  ~Region() { munmap(mapping_, bytes_ + 2 * kGap); }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  /// The memory, for a new owner. ThreadSanitizer forgets the accesses to pages that are mapped
  /// anew, and would otherwise see the two owners race.
  std::span<std::byte> reuse() {
    if constexpr (sanitizers::kFindsRaces) map(mapping_ + kGap, bytes_, PROT_READ | PROT_WRITE);
    sanitizers::unpoison(mapping_ + kGap, bytes_);
    return {mapping_ + kGap, bytes_};
  }

 private:
  static constexpr size_t kGap = 64 << 10;  // A whole number of pages on every host.

  static std::byte* map(void* at, size_t bytes, int protection) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at != nullptr ? MAP_FIXED : 0);
    void* memory = mmap(at, bytes, protection, flags, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    return static_cast<std::byte*>(memory);
  }

  size_t bytes_;
  std::byte* mapping_;
};

}  // namespace samebits::emulator

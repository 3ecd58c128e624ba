#include <sys/mman.h>

#include <cstring>
#include <new>

#include "properties/errors.h"
#include "properties/memory/space.h"

namespace samebits::harness {
namespace {

class HostSpace final : public Space {
 public:
  [[nodiscard]] bool is_cuda() const override { return false; }
  /// A host target already has a worker on each processor.
  [[nodiscard]] int oracle_threads() const override { return 1; }

  Allocation allocate(size_t bytes) override {
    // AddressSanitizer guards the heap, so use it where the size allows.
    if (bytes < size_t{1} << 30) {
      constexpr std::align_val_t kAlignment{256};
      return {static_cast<std::byte*>(operator new(bytes, kAlignment)),
              [](std::byte* memory) { operator delete(memory, kAlignment); }};
    }
    // Rows that lie gigabytes apart need addresses, but no memory in between.
    void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED) throw Unsupported("too little host memory");
    return {static_cast<std::byte*>(mapped), [bytes](std::byte* memory) { munmap(memory, bytes); }};
  }

  Allocation allocate_shared(size_t bytes) override { return allocate(bytes); }
  void copy_in(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }
  void copy_out(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }
  Stream stream(int /*index*/) override { return nullptr; }
  Stream own_stream() override { return nullptr; }
  void synchronize() override {}
};

}  // namespace

std::unique_ptr<Space> make_host_space() { return std::make_unique<HostSpace>(); }

}  // namespace samebits::harness

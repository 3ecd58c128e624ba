// Where a target's tensors live: host memory, or a GPU's.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "samebits/types.h"

namespace samebits::harness {

/// Aligned to 256 bytes.
using Allocation = std::shared_ptr<std::byte>;

/// Recorded calls.
struct Graph {
  std::function<void(Stream)> launch;
  size_t nodes = 0;  ///< Kernels, copies and fills.
};

/// An error that the device reports is thrown as a DeviceFault.
class Space {
 public:
  static constexpr int kStreams = 2;

  virtual ~Space() = default;

  [[nodiscard]] virtual bool is_cuda() const = 0;
  /// Throws Unsupported if there is not enough memory.
  virtual Allocation allocate(size_t bytes) = 0;
  /// Either side may be host memory.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  /// For the target's calls. They are not ordered with the harness's own work, nor each other.
  virtual Stream stream(int index) = 0;
  /// Waits for all work, the harness's and the target's.
  virtual void synchronize() = 0;

  template <class Values>
  Allocation upload(const Values& values) {
    const size_t bytes = values.size() * sizeof(*values.data());
    Allocation there = allocate(bytes);
    if (bytes > 0) copy(there.get(), values.data(), bytes);
    return there;
  }
};

std::unique_ptr<Space> make_host_space();

/// The first visible GPU. Throws an EnvironmentError if there is none, or no CUDA in this build.
std::unique_ptr<Space> make_cuda_space();
Graph capture_cuda_graph(Stream stream, const std::function<void()>& enqueue);
/// For .cu files, since nvcc cannot compile the formatting library behind `errors.h`.
[[noreturn]] void throw_device_fault(const char* what);

}  // namespace samebits::harness

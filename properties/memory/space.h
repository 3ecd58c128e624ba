// Where a target's tensors live: host memory, or a GPU's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <typeindex>

#include "samebits/types.h"

namespace samebits::harness {

/// Aligned to 256 bytes. It must not outlive its space.
using Allocation = std::shared_ptr<std::byte>;

/// Recorded calls.
struct Graph {
  std::function<void(Stream)> launch;
  size_t nodes = 0;  ///< Kernels, copies and fills.
};

/// The parts of a buffer that are ever touched.
struct Bands {
  int64_t count = 1;
  int64_t bytes = 0;
  int64_t pitch = 0;

  [[nodiscard]] int64_t extent() const { return (count - 1) * pitch + bytes; }
};

/// Loops of one type, which wait to share a launch.
class Loops {
 public:
  virtual ~Loops() = default;
  virtual void launch() = 0;
};

/// For one thread. An error that the device reports is thrown as a DeviceFault.
class Space {
 public:
  static constexpr int kStreams = 2;
  /// Beyond this, a copy is cheaper than memory that both sides reach.
  static constexpr size_t kMostSharedBytes = 4 << 20;

  virtual ~Space() = default;

  [[nodiscard]] virtual bool is_cuda() const = 0;
  /// How many may work on the oracles of one case.
  [[nodiscard]] virtual int oracle_threads() const = 0;

  /// Throws Unsupported if there is not enough memory.
  virtual Allocation allocate(size_t bytes) = 0;
  /// Host memory that the harness's loops can reach too. It may be released while they still run.
  virtual Allocation allocate_shared(size_t bytes) = 0;
  /// Only the bands are the caller's.
  virtual Allocation allocate_bands(const Bands& bands) { return allocate(bands.extent()); }
  /// From the host, and to it. They follow the harness's own work, and are done on return.
  virtual void copy_in(void* to, const void* from, size_t bytes) = 0;
  virtual void copy_out(void* to, const void* from, size_t bytes) = 0;

  /// For the target's calls. They are not ordered with the harness's own work, nor each other.
  virtual Stream stream(int index) = 0;
  virtual Stream own_stream() = 0;
  /// Waits for all work, the harness's and the target's.
  virtual void synchronize() = 0;

  template <class Values>
  Allocation upload(const Values& values) {
    const size_t bytes = values.size() * sizeof(*values.data());
    Allocation there = allocate(bytes);
    if (bytes > 0) copy_in(there.get(), values.data(), bytes);
    return there;
  }

  /// Like `upload`, for values that only the harness's loops read.
  template <class Values>
  Allocation share(const Values& values) {
    const size_t bytes = values.size() * sizeof(*values.data());
    if (bytes > kMostSharedBytes) return upload(values);
    Allocation there = allocate_shared(bytes);
    if (bytes > 0) std::memcpy(there.get(), values.data(), bytes);
    return there;
  }

  /// The loops that `body` starts depend on nothing that another of them does, and so can share
  /// launches. A small case's time on a GPU is mostly launches.
  void together(const std::function<void()>& body);

  /// Where a loop waits during `together`, or null at other times.
  std::unique_ptr<Loops>* waiting_loops(std::type_index type) {
    return is_gathering_ ? &waiting_[type] : nullptr;
  }

  /// Hears of each new Buffer.
  std::function<void(const Allocation&, const Bands&)> on_buffer;

 private:
  bool is_gathering_ = false;
  std::map<std::type_index, std::unique_ptr<Loops>> waiting_;
};

std::unique_ptr<Space> make_host_space();

/// On the first visible GPU, which `lanes` spaces of this process share. Throws an EnvironmentError
/// if there is none, or no CUDA in this build.
std::unique_ptr<Space> make_cuda_space(int lanes = 1);
int visible_gpus();
/// After the work on `stream`. It needs no space, and leaves the current GPU as it is.
void copy_from_gpu(void* to, const void* from, size_t bytes, Stream stream);
Graph capture_cuda_graph(Stream stream, const std::function<void()>& enqueue);
/// For .cu files, since nvcc cannot compile the formatting library behind `errors.h`.
[[noreturn]] void throw_device_fault(const char* what);

}  // namespace samebits::harness

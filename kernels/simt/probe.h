// Named path probes. They exist only where SAMEBITS_PROBES is defined, never in the shipped
// library.
//
// An operator lists its probes as `kProbes` and marks paths with SB_PROBE("name"), in host code or
// in kernels. A name that is not listed does not compile. The operator's kernel file says
// SB_DEFINE_PROBES once, which gives the harness `take_probe_hits()`.
#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "samebits/types.h"

namespace samebits::simt {

inline constexpr size_t kMaxProbes = 128;
using ProbeHits = std::bitset<kMaxProbes>;

struct Probe {
  std::string_view name;
  /// Whether any call can take this path on a device. Null stands for always.
  bool (*reachable)(const Device&) = nullptr;
  /// The operators that can, with spaces between. Empty stands for all of the table's.
  std::string_view operators = {};
};

template <size_t kCount>
consteval size_t probe_index(const std::array<Probe, kCount>& probes, std::string_view name) {
  static_assert(kCount <= kMaxProbes);
  size_t index = 0;
  while (probes.at(index).name != name) ++index;
  return index;
}

#ifdef SAMEBITS_PROBES

/// One set of flags for each operator's table.
template <const auto& kTable>
inline std::array<std::atomic<bool>, kMaxProbes> host_probe_flags;

#ifdef __CUDACC__
static __device__ bool device_probe_flags[kMaxProbes];

static __global__ void move_probe_flags(bool* to) {
  to[threadIdx.x] = device_probe_flags[threadIdx.x];
  device_probe_flags[threadIdx.x] = false;
}

/// By a kernel, since copies of a symbol stall the process's other threads.
[[maybe_unused]] static std::array<bool, kMaxProbes> take_device_flags() {
  static std::array<bool, kMaxProbes>* pinned = nullptr;
  if (pinned == nullptr && cudaMallocHost(&pinned, sizeof(*pinned)) != cudaSuccess) return {};
  move_probe_flags<<<1, kMaxProbes, 0, cudaStreamPerThread>>>(pinned->data());
  return cudaStreamSynchronize(cudaStreamPerThread) == cudaSuccess ? *pinned
                                                                   : std::array<bool, kMaxProbes>{};
}
#else
inline std::array<bool, kMaxProbes> take_device_flags() { return {}; }
#endif

template <const auto& kTable>
static ProbeHits take_hits() {
  ProbeHits hits;
  const std::array<bool, kMaxProbes> on_device = take_device_flags();
  for (size_t index = 0; index < kMaxProbes; ++index) {
    hits[index] = host_probe_flags<kTable>[index].exchange(false);
    if (on_device[index]) hits.set(index);
  }
  return hits;
}

#ifdef __CUDA_ARCH__
#define SB_PROBE(name) (simt::device_probe_flags[simt::probe_index(kProbes, name)] = true)
#else
#define SB_PROBE(name)                                                     \
  simt::host_probe_flags<kProbes>[simt::probe_index(kProbes, name)].store( \
      true, std::memory_order_relaxed)
#endif
#define SB_DEFINE_PROBES \
  simt::ProbeHits take_probe_hits() { return simt::take_hits<kProbes>(); }

#else

#define SB_PROBE(name) static_assert(simt::probe_index(kProbes, name) < kProbes.size())
#define SB_DEFINE_PROBES \
  simt::ProbeHits take_probe_hits() { return {}; }

#endif

}  // namespace samebits::simt

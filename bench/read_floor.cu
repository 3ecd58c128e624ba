#include "bench/read_floor.h"

#include <algorithm>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/simt/launch.h"

namespace samebits::bench {
namespace {

constexpr int kThreads = 512;
constexpr int kLoadsInFlight = 4;

struct Args {
  const simt::Words<4>* vectors;
  int64_t count;
  int64_t grid_threads;
  uint32_t* sink;  ///< Null. The compiler cannot know that, so it keeps the loads.
};

SB_KERNEL(kThreads) void read_vectors(const Args args) {
  uint32_t sum = 0;
  for (int64_t first = int64_t{simt::cluster_index()} * kThreads + simt::thread_index();
       first < args.count; first += kLoadsInFlight * args.grid_threads) {
    SB_UNROLL
    for (int load = 0; load < kLoadsInFlight; ++load) {
      const int64_t index = first + load * args.grid_threads;
      const auto words =
          index < args.count ? simt::load_words<4>(args.vectors + index) : simt::Words<4>{};
      sum += words.word[0] + words.word[1] + words.word[2] + words.word[3];
    }
  }
  if (sum == 1 && args.sink != nullptr) *args.sink = sum;
}

}  // namespace

Status read_all(const Device& device, std::span<const std::byte> memory, Stream stream) {
  const size_t skipped = std::min(-reinterpret_cast<uintptr_t>(memory.data()) % 16, memory.size());
  const auto count = static_cast<int64_t>((memory.size() - skipped) / 16);
  const auto blocks =
      static_cast<int>(std::clamp<int64_t>(count / kThreads, 1, int64_t{4} * device.sm_count));
  const Args args = {reinterpret_cast<const simt::Words<4>*>(memory.data() + skipped), count,
                     int64_t{blocks} * kThreads, nullptr};
  return simt::launch(device, {blocks, 1, kThreads, 0}, stream, read_vectors, args);
}

}  // namespace samebits::bench

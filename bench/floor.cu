#include "bench/floor.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/simt/launch.h"

namespace samebits::bench {
namespace {

constexpr int kThreads = 256;
constexpr int kLoadsInFlight = 4;
using Unit = simt::Words<4>;

struct Args {
  Unit* units;
  int64_t read;
  int64_t written;
  uint32_t* sink;  ///< Null. The compiler cannot know that, so it keeps the loads.
};

SB_SHARING_KERNEL(kThreads, 8) void move_units(const Args args) {
  const int64_t first =
      int64_t{simt::cluster_index()} * kThreads * kLoadsInFlight + simt::thread_index();
  simt::await_earlier_work();
  std::array<Unit, kLoadsInFlight> units = {};
  SB_UNROLL
  for (int load = 0; load < kLoadsInFlight; ++load) {
    const int64_t index = first + load * kThreads;
    if (index < args.read) units[load] = simt::read_words<4>(args.units + index);
  }
  uint32_t sum = 0;
  SB_UNROLL
  for (int load = 0; load < kLoadsInFlight; ++load) {
    const int64_t index = first + load * kThreads;
    for (uint32_t& word : units[load].word) sum += ++word;
    if (index < args.written) simt::write_words(args.units + index, units[load]);
  }
  if (sum == 1 && args.sink != nullptr) *args.sink = sum;
}

}  // namespace

Status move_bytes(const Device& device, std::byte* memory, size_t read, size_t written,
                  Stream stream) {
  const Args args = {reinterpret_cast<Unit*>(memory), static_cast<int64_t>(read / sizeof(Unit)),
                     static_cast<int64_t>(written / sizeof(Unit)), nullptr};
  const auto blocks =
      static_cast<int>(std::max(args.read, args.written) / (kThreads * kLoadsInFlight) + 1);
  return simt::launch(device, {blocks, 1, kThreads, 0, device.arch >= 90}, stream, move_units,
                      args);
}

}  // namespace samebits::bench

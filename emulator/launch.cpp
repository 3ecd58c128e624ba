// `kernels/simt/launch.h` on the emulator, with the settings and graphs of `emulator.h`.
#include "kernels/simt/launch.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <mutex>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "emulator/cluster.h"
#include "emulator/emulator.h"
#include "emulator/sanitizers.h"

namespace samebits {
namespace emulator {
namespace {

constexpr int kKiB = 1024;

// The "-mini" profiles have few SMs, so that a few rows reach the plans of large batches.
constexpr auto kProfiles = std::to_array<Profile>({
    {"h100", {0, 90, 132, 227 * kKiB, 228 * kKiB, 16, true}},
    {"h100-mini", {0, 90, 2, 227 * kKiB, 228 * kKiB, 2, true}},
    {"h100-mig", {0, 90, 16, 227 * kKiB, 228 * kKiB, 8, true}},
    {"a100", {0, 80, 108, 163 * kKiB, 164 * kKiB}},
    {"l40s-mini", {0, 89, 2, 99 * kKiB, 100 * kKiB}},
    {"rtx5090", {0, 120, 170, 99 * kKiB, 100 * kKiB, 8}},
});

struct Machine {
  std::mutex mutex;
  Device device = kProfiles[0].device;
  std::mt19937_64 random;
  bool capturing = false;
  Graph captured;
};

Machine& machine() {
  static Machine instance;
  return instance;
}

/// Refuses what the CUDA runtime would, and block sizes that the emulator does not model.
const char* objection(const Device& device, const simt::Grid& grid) {
  if (grid.clusters < 1) return "the grid is empty";
  if (grid.threads < kLanes || grid.threads > 1024 || grid.threads % kLanes != 0) {
    return "a block takes 1 to 32 whole warps";
  }
  if (grid.shared_bytes > device.shared_bytes_per_block) return "too much shared memory";
  if (grid.cluster_blocks < 1 || grid.cluster_blocks > device.max_cluster) {
    return "this GPU has no clusters of that size";
  }
  if (grid.starts_early && device.arch < 90) return "this GPU cannot start a kernel early";
  return nullptr;
}

Status run(const simt::Grid& grid, const simt::KernelCall& call) {
  const std::scoped_lock lock(machine().mutex);
  std::vector<int> order(grid.clusters);
  std::ranges::iota(order, 0);
  std::ranges::shuffle(order, machine().random);
  // Acquired only after the last cluster, so that ThreadSanitizer sees them as concurrent.
  uint64_t done = 0;
  Status status;
  std::unique_ptr<Cluster> cluster;
  for (const int index : order) {
    // ThreadSanitizer hands an ended fiber's identity to the next, which would hide their races.
    // It has identities for two clusters only if they are small.
    if (!sanitizers::kFindsRaces || grid.cluster_blocks * grid.threads > 2048) cluster.reset();
    cluster = std::make_unique<Cluster>(grid, index, call, &done, machine().random);
    if (const char* fault = cluster->run()) {
      status = Status::error(Status::Code::kDeviceError, "cluster %d: %s", index, fault);
      break;
    }
  }
  sanitizers::acquire(&done);
  return status;
}

}  // namespace

std::span<const Profile> profiles() { return kProfiles; }

void configure(const Device& device, uint64_t seed) {
  const std::scoped_lock lock(machine().mutex);
  machine().device = device;
  machine().random.seed(seed);
}

void begin_capture() { machine().capturing = true; }

Graph end_capture() {
  machine().capturing = false;
  return std::exchange(machine().captured, {});
}

Status replay(const Graph& graph) {
  for (const auto& launch : graph) {
    if (const Status status = launch(); !status.ok()) return status;
  }
  return {};
}

}  // namespace emulator

Status device_of(const void* data, Device& device) {
  device = emulator::machine().device;
  if (simt::can_reach(device, data)) return {};
  return Status::error(Status::Code::kInvalidArgument, "%p; allowed: host memory", data);
}

bool simt::can_reach(const Device& /*device*/, const void* data) { return data != nullptr; }

int simt::clusters_at_once(const Device& device, int cluster_blocks) {
  return std::max(device.sm_count / cluster_blocks, 1);
}

Status simt::map_tiles(const Input<3>& array, TileMap& map) {
  const auto is_bad = [&](size_t axis) {
    const int64_t stride = array.strides[axis];
    return array.shape[axis] > 1 && (stride < 8 || stride % 8 != 0 || stride > kMaxTiledStride);
  };
  if (reinterpret_cast<uintptr_t>(array.data) % 16 != 0 || array.strides[2] != 1 || is_bad(0) ||
      is_bad(1) || array.shape[2] % 8 != 0 || std::ranges::min(array.shape) < 1) {
    return Status::error(Status::Code::kDeviceError, "bulk copies cannot take this layout");
  }
  const emulator::TiledArray tiled = {static_cast<uint16_t*>(const_cast<void*>(array.data)),
                                      array.shape, array.strides};
  std::memcpy(&map, &tiled, sizeof(tiled));
  return {};
}

Status simt::launch(const Device& device, const Grid& grid, Stream /*stream*/,
                    const KernelCall& call) {
  if (const char* objection = emulator::objection(device, grid)) {
    return Status::error(Status::Code::kDeviceError, "launching the kernel: %s", objection);
  }
  if (!emulator::machine().capturing) return emulator::run(grid, call);

  std::vector<TileMap> copy(call.args_bytes / sizeof(TileMap) + 1);  // None is more aligned.
  std::memcpy(copy.data(), call.args, call.args_bytes);
  emulator::machine().captured.emplace_back([grid, call, copy] {
    return emulator::run(grid, {call.kernel, copy.data(), call.args_bytes, call.invoke});
  });
  return {};
}

}  // namespace samebits

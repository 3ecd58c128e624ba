// `launch.h` on the CUDA runtime.
#include "kernels/simt/launch.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <mutex>
#include <utility>

#include "kernels/simt/witness.h"

namespace samebits {
namespace {

constexpr int kMaxDevices = 128;

Status failure(const char* what, cudaError_t error) {
  // The error is reported here, so the caller's next cudaGetLastError should not see it again.
  static_cast<void>(cudaGetLastError());
  const auto code = error == cudaErrorNoKernelImageForDevice ? Status::Code::kUnsupportedDevice
                                                             : Status::Code::kDeviceError;
  return Status::error(code, "%s: %s", what, cudaGetErrorString(error));
}

/// Leaves `memory` as unregistered for a null pointer, which is the caller's fault and not the
/// GPU's.
cudaError_t locate(const void* data, cudaPointerAttributes& memory) {
  return data == nullptr ? cudaSuccess : cudaPointerGetAttributes(&memory, data);
}

/// Makes a GPU current for a scope: the tensors' GPU need not be the caller's current one.
class CurrentDevice {
 public:
  explicit CurrentDevice(int ordinal) : ordinal_(ordinal) {
    cudaGetDevice(&previous_);
    if (previous_ != ordinal_) cudaSetDevice(ordinal_);
  }
  ~CurrentDevice() {
    if (previous_ != ordinal_) cudaSetDevice(previous_);
  }
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;

 private:
  int ordinal_;
  int previous_ = 0;
};

/// Lets `kernel` use all the shared memory and the largest clusters that the device has. The limits
/// are the same for every launch, so that launches from several threads cannot undercut each other.
cudaError_t lift_limits(const void* kernel, const Device& device) {
  if (device.arch >= 90)
    cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                              device.shared_bytes_per_block);
}

/// Whether this thread may not have lifted the kernel's limits yet. Doing that at each launch would
/// stall the launches of all other threads.
bool is_new(const void* kernel, const Device& device) {
  thread_local std::array<std::pair<const void*, int>, 251> seen;
  const std::pair key = {kernel, device.ordinal};
  return std::exchange(seen[(reinterpret_cast<uintptr_t>(kernel) + device.ordinal) % seen.size()],
                       key) != key;
}

/// For blocks that each take a whole SM.
cudaLaunchConfig_t whole_sms(const Device& device, int blocks) {
  cudaLaunchConfig_t config{};
  config.gridDim = {static_cast<unsigned>(blocks), 1, 1};
  config.blockDim = {1, 1, 1};
  config.dynamicSmemBytes = static_cast<size_t>(device.shared_bytes_per_block);
  return config;
}

cudaLaunchAttribute clusters_of(int blocks) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {static_cast<unsigned>(blocks), 1, 1};
  return attribute;
}

/// It depends on the size of the GPCs, which differs between cards of one kind and under MIG.
int largest_cluster(const Device& device) {
  const cudaLaunchConfig_t config = whole_sms(device, 16);
  int blocks = 1;
  if (device.arch >= 90 && lift_limits(simt::architecture_witness(), device) == cudaSuccess) {
    cudaOccupancyMaxPotentialClusterSize(&blocks, simt::architecture_witness(), &config);
  }
  return std::max(blocks, 1);
}

/// Through the runtime, so that the library loads where there is no driver.
decltype(&cuTensorMapEncodeTiled) tile_encoder() {
  static void* const encoder = [] {
    void* found = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, cudaEnableDefault);
    return found;
  }();
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encoder);
}

Status describe(int ordinal, Device& device) {
  const CurrentDevice current(ordinal);
  cudaFuncAttributes witness{};
  if (const auto error = cudaFuncGetAttributes(&witness, simt::architecture_witness())) {
    return failure("loading the kernels for this GPU", error);
  }
  device.ordinal = ordinal;
  device.arch = witness.ptxVersion;
  device.is_90a = witness.maxThreadsPerBlock == simt::kWitnessThreadsOn90a;
  cudaDeviceGetAttribute(&device.sm_count, cudaDevAttrMultiProcessorCount, ordinal);
  cudaDeviceGetAttribute(&device.shared_bytes_per_block, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                         ordinal);
  cudaDeviceGetAttribute(&device.shared_bytes_per_sm, cudaDevAttrMaxSharedMemoryPerMultiprocessor,
                         ordinal);
  device.max_cluster = largest_cluster(device);
  return {};
}

}  // namespace

Status device_of(const void* data, Device& device) {
  cudaPointerAttributes memory{};
  if (const auto error = locate(data, memory)) {
    return failure("finding the tensors' GPU", error);
  }
  if (memory.type != cudaMemoryTypeDevice && memory.type != cudaMemoryTypeManaged) {
    return Status::error(Status::Code::kInvalidArgument, "%p; allowed: GPU memory", data);
  }
  static std::mutex mutex;
  static std::array<Device, kMaxDevices> known;
  const std::scoped_lock lock(mutex);
  Device& entry = known[static_cast<size_t>(memory.device) % known.size()];
  if (entry.arch == 0 || entry.ordinal != memory.device) {
    if (Status status = describe(memory.device, entry); !status.ok()) return status;
  }
  device = entry;
  return {};
}

bool simt::can_reach(const Device& device, const void* data) {
  cudaPointerAttributes memory{};
  if (locate(data, memory) != cudaSuccess) return false;
  if (memory.type == cudaMemoryTypeDevice) return memory.device == device.ordinal;
  return memory.type != cudaMemoryTypeUnregistered;
}

int simt::clusters_at_once(const Device& device, int cluster_blocks) {
  if (cluster_blocks == 1) return device.sm_count;
  thread_local std::array<std::array<int, 17>, kMaxDevices> known;
  int& count = known[device.ordinal % kMaxDevices][cluster_blocks];
  if (count == 0) {
    const CurrentDevice current(device.ordinal);
    cudaLaunchConfig_t config = whole_sms(device, cluster_blocks);
    cudaLaunchAttribute cluster = clusters_of(cluster_blocks);
    config.attrs = &cluster;
    config.numAttrs = 1;
    lift_limits(architecture_witness(), device);
    cudaOccupancyMaxActiveClusters(&count, architecture_witness(), &config);
  }
  return std::max(count, 1);
}

Status simt::map_tiles(const Input<3>& array, TileMap& map) {
  static_assert(sizeof(TileMap) == sizeof(CUtensorMap));
  const auto size = [&](size_t axis) { return static_cast<uint64_t>(array.shape[axis]); };
  const auto stride_bytes = [&](size_t axis) {
    return static_cast<uint64_t>(array.shape[axis] > 1 ? 2 * array.strides[axis] : 16);
  };
  const std::array<uint64_t, 3> sizes = {size(2), size(1), size(0)};
  const std::array<uint64_t, 2> strides = {stride_bytes(1), stride_bytes(0)};
  const std::array<uint32_t, 3> box = {kTileSize, 1, kTileSize};
  const std::array<uint32_t, 3> steps = {1, 1, 1};
  CUtensorMap encoded;
  const CUresult result =
      tile_encoder() == nullptr
          ? CUDA_ERROR_NOT_SUPPORTED
          : tile_encoder()(&encoded, CU_TENSOR_MAP_DATA_TYPE_UINT16, 3,
                           const_cast<void*>(array.data), sizes.data(), strides.data(), box.data(),
                           steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                           CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) {
    return Status::error(Status::Code::kDeviceError, "describing a tensor to the driver: error %d",
                         static_cast<int>(result));
  }
  map = std::bit_cast<TileMap>(encoded);
  return {};
}

Status simt::launch(const Device& device, const Grid& grid, Stream stream, const KernelCall& call) {
  const CurrentDevice current(device.ordinal);
  const auto* kernel = reinterpret_cast<const void*>(call.kernel);
  std::array<cudaLaunchAttribute, 2> attributes{};
  cudaLaunchConfig_t config{};
  config.gridDim = {static_cast<unsigned>(grid.clusters * grid.cluster_blocks), 1, 1};
  config.blockDim = {static_cast<unsigned>(grid.threads), 1, 1};
  config.dynamicSmemBytes = static_cast<size_t>(grid.shared_bytes);
  config.stream = stream;
  config.attrs = attributes.data();
  if (grid.cluster_blocks > 1) attributes[config.numAttrs++] = clusters_of(grid.cluster_blocks);
  if (grid.starts_early) {
    cudaLaunchAttribute& early = attributes[config.numAttrs++];
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
  }
  void* args = const_cast<void*>(call.args);
  if (!is_new(kernel, device)) {
    if (cudaLaunchKernelExC(&config, kernel, &args) == cudaSuccess) return {};
    static_cast<void>(cudaGetLastError());  // A reset of the device restores the limits.
  }
  if (const auto error = lift_limits(kernel, device))
    return failure("reserving shared memory", error);
  if (const auto error = cudaLaunchKernelExC(&config, kernel, &args)) {
    return failure("launching the kernel", error);
  }
  return {};
}

}  // namespace samebits

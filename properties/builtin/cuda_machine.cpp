#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include "properties/builtin/builtin.h"

namespace samebits::harness::builtin {

std::vector<NamedDevice> describe_machine(Contract& contract) {
  void* memory = nullptr;
  if (const cudaError_t error = cudaMalloc(&memory, 1)) {
    contract.unavailable = fmt::format("no usable GPU: {}", cudaGetErrorString(error));
    return {};
  }
  Device device;
  const Status status = device_of(memory, device);
  cudaFree(memory);
  if (!status.ok()) {
    contract.unavailable = status.message();
    return {};
  }
  cudaDeviceProp properties{};
  cudaGetDeviceProperties(&properties, device.ordinal);
  contract.device = DeviceKind::kCuda;
  contract.shares_process = true;
  contract.description =
      fmt::format("{} (sm_{}, {} SMs)", properties.name, device.arch, device.sm_count);
  // 4096 rows of 32768 scores, with their outputs.
  contract.budget.work = 4096 * (32768 + 4096);
  return {{"", device}};
}

void add_machine_functions(SamebitsTarget& /*target*/) {}

}  // namespace samebits::harness::builtin

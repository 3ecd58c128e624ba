#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include "properties/builtin/builtin.h"
#include "properties/builtin/tensor_probe.h"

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
  if (properties.major == 9) return {{"", device}};
  const bool is_alike =
      numerics::adds_as_hopper([&](auto& blocks) { multiply_on(device, blocks); });
  contract.description += is_alike ? ", whose tensor cores add as Hopper's do"
                                   : ", whose tensor cores do not add as Hopper's do, so that "
                                     "oracle passes over chunked rows";
  return {{"", device, is_alike}};
}

void add_machine_functions(SamebitsTarget& /*target*/) {}

}  // namespace samebits::harness::builtin

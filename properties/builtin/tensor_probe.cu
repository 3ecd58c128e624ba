#include "properties/builtin/tensor_probe.h"

#include <thrust/copy.h>
#include <thrust/device_vector.h>

#include "kernels/simt/launch.h"
#include "kernels/simt/matrix.h"

namespace samebits::harness::builtin {
namespace {

constexpr int kBlockElements = simt::kBlockSize * simt::kBlockSize;

struct Operands {
  const float* a;
  const float* b;
  float* c;
};

template <class Format>
SB_KERNEL(simt::kWarpSize)
void multiply(const Operands operands) {
  const auto [a, b, c] = operands;
  const auto index = [](int element) {
    return simt::cluster_index() * kBlockElements +
           simt::row_in_block(simt::lane(), element) * simt::kBlockSize +
           simt::column_in_block(simt::lane(), element);
  };
  const auto fragment = [&](const float* all) {
    simt::Fragment pairs = {};
    for (int element = 0; element < 8; ++element)
      pairs[element / 2] |= uint32_t{Format::narrow(all[index(element)])} << element % 2 * 16;
    return pairs;
  };
  simt::Sums sums;
  for (int element = 0; element < 8; ++element) sums[element] = c[index(element)];
  simt::multiply_add<Format>(sums, fragment(a), fragment(b));
  for (int element = 0; element < 8; ++element) c[index(element)] = sums[element];
}

}  // namespace

void multiply_on(const Device& device, numerics::ProbeBlocks& blocks) {
  const thrust::device_vector<float> a = blocks.a;
  const thrust::device_vector<float> b = blocks.b;
  thrust::device_vector<float> c = blocks.c;
  const auto kernel = blocks.is_bf16 ? multiply<numerics::BF16> : multiply<numerics::F16>;
  const simt::Grid grid = {static_cast<int>(c.size() / kBlockElements), 1, simt::kWarpSize};
  if (!simt::launch(device, grid, {}, kernel, {a.data().get(), b.data().get(), c.data().get()})
           .ok())
    return;
  thrust::copy(c.begin(), c.end(), blocks.c.begin());
}

}  // namespace samebits::harness::builtin

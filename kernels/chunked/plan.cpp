// Picks the chunked scan's kernel and how it shares out the work. No choice here changes a bit.
#include <algorithm>
#include <optional>

#include "kernels/recurrent/kernels.h"
#include "kernels/recurrent/probes.h"
#include "kernels/simt/launch.h"

namespace samebits::recurrent {
namespace {

constexpr int kLongestHopperKey = 128;
constexpr int kHopperSharedBytes = 208 << 10;

template <class Test>
bool all_activations(const ScanTensors& tensors, Test test) {
  const Input<3> out = tensors.out;
  return test(tensors.key) && test(tensors.query) && test(tensors.value) && test(out) &&
         (tensors.z.data == nullptr || test(tensors.z));
}

bool has_tiled_strides(const Input<3>& array) {
  const auto fits = [&](size_t axis) {
    return array.shape[axis] <= 1 ||
           (array.strides[axis] > 0 && array.strides[axis] <= simt::kMaxTiledStride);
  };
  return fits(0) && fits(1);
}

/// Why the Hopper kernel cannot run, if so. Only what a caller can change counts as a fallback.
std::optional<RecurrentPlan> portable_plan(const Device& device, const ScanTensors& tensors) {
  constexpr const char* kName = "chunks/portable";
  const auto& [state, snapshots] = tensors.pools;
  if (!activations_are_packed(tensors)) {
    SB_PROBE("chunks.plan.scalar");
    return RecurrentPlan{kName, "an activation does not lie in aligned runs of 8 elements", true};
  }
  if (!has_hopper_kernels(device)) {
    SB_PROBE("chunks.plan.other_gpu");
    return RecurrentPlan{kName, "the GPU or the build is not sm_90a"};
  }
  if (state.shape[3] > kLongestHopperKey) {
    SB_PROBE("chunks.plan.long_keys");
    return RecurrentPlan{kName, "K is above 128"};
  }
  if (!all_activations(tensors, has_tiled_strides)) {
    SB_PROBE("chunks.plan.strides");
    return RecurrentPlan{kName, "an activation has a stride that is not positive", true};
  }
  if (!moves_in_packs(state, 2) || (snapshots.data != nullptr && !moves_in_packs(snapshots, 2))) {
    SB_PROBE("chunks.plan.pools");
    return RecurrentPlan{kName, "a pool's slots are not aligned to 2 elements", true};
  }
  return {};
}

/// The slices of an item have the same keys, and in GDN the same gates.
int item_slices_of(const Device& device, const ScanTensors& tensors, bool predicts) {
  const auto& shape = tensors.pools.state.shape;
  const int64_t alike =
      divide_up(shape[2], kSliceRows) * (predicts ? 1 : shape[1] / tensors.key.shape[1]);
  int slices = predicts ? std::min(3, device.max_cluster - 1) : 2;
  while (alike % slices != 0) --slices;
  return slices;
}

}  // namespace

bool has_hopper_kernels(const Device& device) {
  return device.is_90a && device.max_cluster >= 2 &&
         device.shared_bytes_per_block >= kHopperSharedBytes;
}

bool activations_are_packed(const ScanTensors& tensors) {
  return all_activations(tensors, [](const Input<3>& array) { return moves_in_packs(array, 8); });
}

ChunkPlan plan_chunks(const Device& device, int64_t rows, const ScanTensors& tensors,
                      bool predicts) {
  ChunkPlan plan;
  const auto& shape = tensors.pools.state.shape;
  const int64_t slices =
      std::min(rows, tensors.value.shape[0]) * shape[1] * divide_up(shape[2], kSliceRows);
  int64_t at_once = device.sm_count;
  if (const auto portable = portable_plan(device, tensors)) {
    plan.summary = *portable;
    at_once *= shape[3] <= kLongestHopperKey && device.shared_bytes_per_sm >= 140 << 10 ? 2 : 1;
  } else {
    SB_PROBE("chunks.plan.hopper");
    plan.summary = {"chunks/hopper", "sm_90a, with aligned tensors"};
    plan.is_hopper = true;
    plan.item_slices = item_slices_of(device, tensors, predicts);
    if (plan.item_slices > 1) SB_PROBE("chunks.plan.shared_keys");
  }
  plan.most_workers = static_cast<int>(std::min(slices / plan.item_slices, at_once));
  return plan;
}

}  // namespace samebits::recurrent

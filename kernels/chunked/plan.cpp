// Picks the chunked scan's kernel and how it shares out the work. No choice here changes a bit.
#include <algorithm>
#include <optional>

#include "kernels/recurrent/kernels.h"
#include "kernels/recurrent/probes.h"
#include "kernels/simt/launch.h"

namespace samebits::recurrent {
namespace {

constexpr int kLongestHopperKey = 128;
constexpr int kHopperSharedBytes = 224 << 10;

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
  const auto& [state, snapshots, log] = tensors.pools;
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
  if (!moves_in_packs(state, 4) || (snapshots.data != nullptr && !moves_in_packs(snapshots, 4))) {
    SB_PROBE("chunks.plan.pools");
    return RecurrentPlan{kName, "a pool's slots are not aligned to 4 elements", true};
  }
  return {};
}

/// Of the time that a pair takes for a chunk to the time that a spread team does.
constexpr float kPairSlowness = 2.1F;
/// With fewer tokens, a second launch costs more than the wrong team could.
constexpr int64_t kFewestTokensForEither = 512;

class Planner {
 public:
  Planner(const Device& device, const RecurrentBatch& batch, const ScanTensors& tensors)
      : device_(device),
        tensors_(tensors),
        tokens_(tensors.value.shape[0]),
        rows_(std::min(batch.read_slots.size, tokens_)),
        heads_(tensors.value.shape[1]),
        slices_(divide_up(tensors.value.shape[2], kSliceRows)),
        longest_row_(batch.longest_row) {}

  [[nodiscard]] ChunkKernel portable(bool expects_none) const {
    const bool two_fit =
        tensors_.key.shape[2] <= kLongestHopperKey && device_.shared_bytes_per_sm >= 140 << 10;
    if (expects_none) return kernel(Team::kPortable, 1, device_.sm_count);
    return kernel(Team::kPortable, 1, device_.sm_count * (two_fit ? 2 : 1));
  }

  [[nodiscard]] ChunkPlan for_mamba2() const {
    SB_PROBE("chunks.plan.single");
    const int blocks = slices_ * heads_ / tensors_.key.shape[1] % 2 == 0 ? 2 : 1;
    if (blocks > 1) SB_PROBE("chunks.plan.shared_keys");
    return {{"chunks/single", "sm_90a, with aligned tensors"},
            {kernel(Team::kSingle, blocks, simt::clusters_at_once(device_, blocks))}};
  }

  [[nodiscard]] ChunkPlan for_gdn() const {
    ChunkKernel spread = spread_kernel();
    ChunkKernel pair = kernel(Team::kPair, 1, device_.sm_count);
    // Spread teams get through this many rows in the time that pairs take for one.
    const int at_once =
        spread.item_blocks *
        simt::clusters_at_once(device_, spread.item_blocks + spread.preparing_blocks);
    const float even =
        kPairSlowness * static_cast<float>(at_once) / static_cast<float>(heads_ * slices_);
    const bool is_hinted = longest_row_ > 0;
    const float most = is_hinted ? static_cast<float>(tokens_) / static_cast<float>(longest_row_)
                                 : static_cast<float>(rows_);
    if (most <= even) {
      SB_PROBE("chunks.plan.spread");
      return {{"chunks/spread", "the rows are too few to fill the GPU"}, {spread}};
    }
    if (is_hinted || even < 1 || tokens_ < kFewestTokensForEither) {
      SB_PROBE("chunks.plan.pair");
      return {{"chunks/pair", "the rows are many or short"}, {pair}};
    }
    SB_PROBE("chunks.plan.either");
    spread.share.up_to = pair.share.above = even;
    ChunkPlan plan = {{"chunks/either", "the rows' lengths decide, on the device"}, {spread, pair}};
    // The first holds up the second, so it is the likelier to have work.
    if (tokens_ > kFewestTokensForEither * rows_) std::swap(plan.kernels[0], plan.kernels[1]);
    return plan;
  }

 private:
  /// A block sends only about 16 bytes a cycle, so where SMs are to spare each stepper has its own.
  [[nodiscard]] ChunkKernel spread_kernel() const {
    const int steppers = slices_ % 2 == 0 && device_.max_cluster >= 3 ? 2 : 1;
    const bool has_spare_sms =
        steppers == 2 && device_.max_cluster >= 4 &&
        std::min<int64_t>(rows_, 2) * heads_ * slices_ <= 2 * simt::clusters_at_once(device_, 4);
    if (has_spare_sms) SB_PROBE("chunks.plan.own_preparers");
    const int preparers = has_spare_sms ? 2 : 1;
    ChunkKernel spread =
        kernel(Team::kSpread, steppers, simt::clusters_at_once(device_, steppers + preparers));
    spread.preparing_blocks = preparers;
    return spread;
  }

  [[nodiscard]] ChunkKernel kernel(Team team, int item_blocks, int at_once) const {
    const int64_t items = heads_ * divide_up(slices_, steppers_of(team)) / item_blocks;
    return {team, item_blocks, static_cast<int>(std::min<int64_t>(rows_ * items, at_once))};
  }

  const Device& device_;
  const ScanTensors& tensors_;
  int64_t tokens_;
  int64_t rows_;
  int64_t heads_;
  int64_t slices_;  ///< Of a head.
  int longest_row_;
};

}  // namespace

bool has_hopper_kernels(const Device& device) {
  return device.is_90a && device.max_cluster >= 2 &&
         device.shared_bytes_per_block >= kHopperSharedBytes;
}

bool activations_are_packed(const ScanTensors& tensors) {
  return all_activations(tensors, [](const Input<3>& array) { return moves_in_packs(array, 8); });
}

ChunkPlan plan_chunks(const Device& device, const RecurrentBatch& batch, const ScanTensors& tensors,
                      bool predicts) {
  const Planner planner(device, batch, tensors);
  // The Hopper kernels take whole SMs, which would hold up a decode even if they found no work.
  const bool may_verify =
      batch.snapshot_slots.data != nullptr && batch.snapshot_positions.data == nullptr;
  const int64_t drafts = may_verify ? std::max<int64_t>(batch.snapshot_slots.columns, 1) : 1;
  if (tensors.value.shape[0] <= batch.read_slots.size * drafts && batch.longest_row <= drafts) {
    SB_PROBE("chunks.plan.expects_none");
    return {{}, {planner.portable(true)}, true};
  }
  if (const auto summary = portable_plan(device, tensors))
    return {*summary, {planner.portable(false)}};
  return predicts ? planner.for_gdn() : planner.for_mamba2();
}

}  // namespace samebits::recurrent

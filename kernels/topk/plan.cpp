// Chooses the engine and the launch shape. No choice here changes a result.
#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/topk/probes.h"
#include "kernels/topk/sampling.h"
#include "kernels/topk/storage.h"
#include "samebits/topk.h"

namespace samebits {
namespace topk {
namespace {

/// A row must be longer than this to pay for a cluster's exchanges.
constexpr int kWholeRowLimit = 16384;
constexpr int kMinSlice = 4096;
/// A block's share must be this long to pay for a cluster above the portable size.
constexpr int kMinWideSlice = 32768;
/// With fewer blocks for each winner, most of them hold a candidate.
constexpr int kMinBlocksPerWinner = 4;
/// Shorter rows end too soon for their order to matter.
constexpr int kMinSortedRow = 65536;
constexpr int kCapacityStep = 128;

void fall_back(TopkPlan& plan, const char* reason) {
  plan.fallback = true;
  plan.reason = reason;
}

bool skipping_pays(const Device& device, const TopkBounds& bounds) {
  const bool fills_the_gpu = bounds.rows * bounds.longest_row >= int64_t{device.sm_count} << 16;
  return fills_the_gpu && bounds.longest_row / kTopkBlock >= kMinBlocksPerWinner * bounds.k;
}

void choose_engine(const Device& device, const TopkBounds& bounds, const TopkOptions& options,
                   TopkPlan& plan) {
  using enum TopkEngine;
  plan.engine = options.engine;
  plan.uses_hints = options.has_hints && (plan.engine == kHinted || plan.engine == kBlockSkipping);
  if (plan.engine == kAuto) {
    const bool skips = options.has_block_maxima && skipping_pays(device, bounds);
    plan.engine = skips ? kBlockSkipping : kSelfSampling;
  } else if (plan.engine == kBlockSkipping && !options.has_block_maxima) {
    SB_PROBE("topk.plan.skipping_without_maxima");
    plan.engine = options.has_hints ? kHinted : kSelfSampling;
    fall_back(plan, "block skipping needs a decode with block_maxima, so every score is read");
  } else if (plan.engine >= kHinted && !options.has_hints) {
    SB_PROBE("topk.plan.hinted_without_hints");
    if (plan.engine == kHinted) plan.engine = kSelfSampling;
    fall_back(plan, "this engine needs a decode with hints or a prior, so rows sample themselves");
  }
  if (plan.engine == kRadix) SB_PROBE("topk.plan.radix");
  if (plan.engine == kSelfSampling) SB_PROBE("topk.plan.self_sampling");
  if (plan.engine == kHinted) SB_PROBE("topk.plan.hinted");
  if (plan.engine == kBlockSkipping) SB_PROBE("topk.plan.block_skipping");
}

bool split_pays(const Device& device, const TopkBounds& bounds, int cluster) {
  const int64_t blocks = bounds.rows * cluster;
  const int64_t slice = bounds.longest_row / cluster;
  if (bounds.longest_row <= kWholeRowLimit || blocks > device.sm_count) return false;
  if (has_clusters(device) && cluster > device.max_cluster) return false;
  if (cluster <= kPortableCluster) return slice >= kMinSlice;
  // Such a cluster takes a whole GPC, and not every GPC is large enough.
  return blocks <= device.sm_count / 2 && slice >= kMinWideSlice;
}

/// Spreads each row over the SMs that the batch leaves idle.
void choose_cluster(const Device& device, const TopkBounds& bounds, TopkPlan& plan) {
  plan.cluster = kMaxCluster;
  while (plan.cluster > 1 && !split_pays(device, bounds, plan.cluster)) plan.cluster /= 2;
  if (plan.cluster == 1) {
    plan.reason = bounds.longest_row <= kWholeRowLimit
                      ? "rows are too short to split"
                      : "the batch fills the GPU with a block for each row";
  } else if (has_clusters(device)) {
    SB_PROBE("topk.plan.cluster");
    if (plan.cluster > kPortableCluster) SB_PROBE("topk.plan.wide_cluster");
    plan.reason = "long rows in a small batch are split over a cluster";
  } else {
    SB_PROBE("topk.plan.cluster_unavailable");
    plan.cluster = 1;
    fall_back(plan, "clusters need sm_90, so each row takes one block");
  }
}

/// Room for what a sampled threshold admits, with four standard deviations to spare.
int capacity_for(const TopkBounds& bounds, bool uses_hints) {
  const auto length = static_cast<int>(
      std::clamp<int64_t>(bounds.longest_row, bounds.k + Sampling::kMinSize, kTopkMaxWidth));
  const Sampling sampling = Sampling::of(length);
  const double rank = sampling.ranks(bounds.k, length).lower;
  const double sampled = (rank * 1.05 + 4 * std::sqrt(rank)) * length / sampling.size;
  const double admitted =
      std::min<double>(std::max(sampled, uses_hints ? 4.0 * bounds.k : 0), length);
  const int least = std::max({static_cast<int>(admitted), sampling.size, bounds.k + kRun});
  return std::min((least + kCapacityStep - 1) / kCapacityStep * kCapacityStep, kMaxCapacity);
}

/// A block with an SM to itself must keep it busy. Where blocks share one, small ones do best,
/// since a block that guesses or refines leaves the memory system to the others.
void choose_block(const Device& device, const TopkBounds& bounds, TopkPlan& plan) {
  const int64_t slice = bounds.longest_row / plan.cluster;
  const bool shares = bounds.rows * plan.cluster > device.sm_count;
  if (!shares && slice > kMaxThreads / 2 * kRun) {
    SB_PROBE("topk.plan.large_blocks");
    plan.threads = kMaxThreads;
  } else {
    SB_PROBE("topk.plan.small_blocks");
    plan.threads = kMaxThreads / 2;
  }
  const int64_t tiles = (slice - 1) / (int64_t{plan.threads} * kRun) + 1;
  plan.depth =
      static_cast<int>(std::clamp<int64_t>(tiles, 1, bounds.dtype == DType::kF32 ? 2 : kMaxDepth));
  plan.capacity = capacity_for(bounds, plan.uses_hints);
}

void fit_shared_memory(const Device& device, const TopkBounds& bounds, TopkPlan& plan) {
  const auto bytes = [&] { return Storage::of(plan, bounds.k, size_of(bounds.dtype)).end; };
  // A second block on the SM is worth more than a deeper ring.
  constexpr int kDriverBytesPerBlock = 1024;
  const int half = device.shared_bytes_per_sm / 2 - kDriverBytesPerBlock;
  while (bounds.rows > device.sm_count && plan.depth > 1 && bytes() > half) --plan.depth;
  while (bytes() > device.shared_bytes_per_block) {
    SB_PROBE("topk.plan.short_of_room");
    if (plan.depth > 1) {
      --plan.depth;
    } else if (plan.threads > kMinThreads) {
      plan.threads /= 2;
    } else {
      plan.capacity -= kCapacityStep;
    }
  }
  plan.shared_bytes = bytes();
}

const char* kernel_name(const TopkPlan& plan) {
  constexpr auto kNames = std::to_array<std::array<const char*, 2>>({
      {"radix/block", "radix/cluster"},
      {"self_sampling/block", "self_sampling/cluster"},
      {"hinted/block", "hinted/cluster"},
      {"block_skipping/block", "block_skipping/cluster"},
  });
  return kNames.at(static_cast<size_t>(plan.engine) - 1)[plan.cluster > 1 ? 1 : 0];
}

}  // namespace
}  // namespace topk

TopkPlan plan(const Device& device, const TopkBounds& bounds, const TopkOptions& options) {
  TopkPlan plan;
  topk::choose_cluster(device, bounds, plan);
  topk::choose_engine(device, bounds, options, plan);
  topk::choose_block(device, bounds, plan);
  topk::fit_shared_memory(device, bounds, plan);
  plan.whole_row_limit = topk::kWholeRowLimit;
  plan.sorts_rows = bounds.longest_row >= topk::kMinSortedRow &&
                    bounds.rows > 2 * int64_t{device.sm_count} &&
                    bounds.rows <= std::min(topk::kMaxSortedRows, plan.capacity);
  plan.kernel = topk::kernel_name(plan);
  return plan;
}

}  // namespace samebits

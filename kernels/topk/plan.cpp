// Chooses the engine and the launch shape. No choice here changes a result.
#include <algorithm>
#include <cmath>

#include "kernels/topk/probes.h"
#include "kernels/topk/sampling.h"
#include "kernels/topk/storage.h"
#include "samebits/topk.h"

namespace samebits {
namespace topk {
namespace {

/// Up to here, selecting from all of a row's keys is quicker than finding a threshold first.
constexpr int kWholeRowLimit = 8192;
/// A row must be this long to pay for a cluster's barriers.
constexpr int kMinSplitRow = 32768;
/// A block's share must be this long to pay for a cluster above the portable size, or for clusters
/// on more than half of the SMs, where they start to share SMs with each other.
constexpr int kMinCostlySlice = 65536;
/// From here, reading a slice outweighs the steps before and after it, which more warps slow down.
constexpr int kLongSlice = 65536;

void choose_engine(const TopkOptions& options, TopkPlan& plan) {
  if (options.engine == TopkEngine::kRadix) {
    SB_PROBE("topk.plan.radix");
    plan.engine = TopkEngine::kRadix;
  } else if (options.engine == TopkEngine::kHinted && options.has_hints) {
    SB_PROBE("topk.plan.hinted");
    plan.engine = TopkEngine::kHinted;
  } else {
    SB_PROBE("topk.plan.self_sampling");
    plan.engine = TopkEngine::kSelfSampling;
  }
  if (options.engine == TopkEngine::kHinted && !options.has_hints) {
    SB_PROBE("topk.plan.hinted_without_hints");
    plan.fallback = true;
    plan.reason = "the hinted engine needs hints, so the rows sample themselves";
  }
}

bool split_pays(const Device& device, const TopkBounds& bounds, int cluster) {
  const int64_t blocks = bounds.rows * cluster;
  if (bounds.longest_row < kMinSplitRow || blocks > device.sm_count) return false;
  if (has_clusters(device) && cluster > device.max_cluster) return false;
  const bool is_roomy = blocks <= device.sm_count / 2;
  const bool has_long_slices = bounds.longest_row / cluster >= kMinCostlySlice;
  if (cluster <= kPortableCluster) return is_roomy || has_long_slices;
  // Such a cluster takes a whole GPC, and not every GPC is large enough.
  return is_roomy && has_long_slices;
}

/// Spreads each row over the SMs that the batch leaves idle.
void choose_cluster(const Device& device, const TopkBounds& bounds, TopkPlan& plan) {
  plan.cluster = kMaxCluster;
  while (plan.cluster > 1 && !split_pays(device, bounds, plan.cluster)) plan.cluster /= 2;
  if (plan.cluster == 1) {
    plan.reason = bounds.longest_row < kMinSplitRow
                      ? "rows are too short to split"
                      : "the batch fills the GPU with a block for each row";
  } else if (has_clusters(device)) {
    SB_PROBE("topk.plan.cluster");
    if (plan.cluster > kPortableCluster) SB_PROBE("topk.plan.wide_cluster");
    plan.reason = "long rows in a small batch are split over a cluster";
  } else {
    SB_PROBE("topk.plan.cluster_unavailable");
    plan.cluster = 1;
    plan.fallback = true;
    plan.reason = "clusters need sm_90, so each row takes one block";
  }
}

/// Room for what a sampled threshold admits, with four standard deviations to spare.
void choose_capacity(const Device& device, const TopkBounds& bounds, TopkPlan& plan) {
  const auto length =
      static_cast<int>(std::clamp<int64_t>(bounds.longest_row, kWholeRowLimit, kTopkMaxWidth));
  const Sampling sampling = Sampling::of(length);
  const double rank = sampling.safe_rank(bounds.k, length);
  const double admitted = (rank * 1.125 + 4 * std::sqrt(rank)) * length / sampling.size;
  plan.capacity = kMinCapacity;
  while (plan.capacity < kMaxCapacity &&
         plan.capacity < std::max<double>(admitted, sampling.size)) {
    SB_PROBE("topk.plan.capacity_raised");
    plan.capacity *= 2;
  }
  while (shared_bytes_for(plan.capacity) > device.shared_bytes_per_block) {
    SB_PROBE("topk.plan.capacity_limited");
    plan.capacity /= 2;
  }
  plan.shared_bytes = shared_bytes_for(plan.capacity);
}

/// An SM has registers for kMaxThreads threads. In a large batch, small blocks use them best, since
/// a block that refines leaves the memory system to the others.
void choose_threads(const Device& device, const TopkBounds& bounds, TopkPlan& plan) {
  const int fit = blocks_that_fit(device, plan.capacity);
  const bool stages_whole_rows =
      bounds.rows <= device.sm_count && bounds.longest_row <= kWholeRowLimit;
  const bool streams_long_slices =
      plan.cluster > 1 && bounds.longest_row / plan.cluster >= kLongSlice;
  if (stages_whole_rows || streams_long_slices) {
    SB_PROBE("topk.plan.large_blocks");
    plan.threads = kMaxThreads;
  } else if (bounds.rows > int64_t{device.sm_count} * 2 && fit >= kMaxThreads / kMinThreads) {
    SB_PROBE("topk.plan.small_blocks");
    plan.threads = kMinThreads;
  } else {
    SB_PROBE("topk.plan.medium_blocks");
    plan.threads = kMaxThreads / 2;
  }
}

const char* kernel_name(const TopkPlan& plan) {
  const bool split = plan.cluster > 1;
  if (plan.engine == TopkEngine::kRadix) return split ? "radix/cluster" : "radix/block";
  if (plan.engine == TopkEngine::kHinted) return split ? "hinted/cluster" : "hinted/block";
  return split ? "self_sampling/cluster" : "self_sampling/block";
}

}  // namespace
}  // namespace topk

TopkPlan plan(const Device& device, const TopkBounds& bounds, const TopkOptions& options) {
  TopkPlan plan;
  topk::choose_cluster(device, bounds, plan);
  topk::choose_capacity(device, bounds, plan);
  topk::choose_threads(device, bounds, plan);
  topk::choose_engine(options, plan);
  plan.whole_row_limit = topk::kWholeRowLimit;
  plan.kernel = topk::kernel_name(plan);
  return plan;
}

}  // namespace samebits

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
/// A block's share of a row must be this long to pay for the cluster's barriers.
constexpr int kMinSlice = 8192;
/// The driver's own use of an SM's shared memory.
constexpr int kReservedBytesPerBlock = 1024;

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

/// Spreads each row over as many SMs as the batch leaves idle.
void choose_cluster(const Device& device, const TopkBounds& bounds, TopkPlan& plan) {
  // A cluster sits within one GPC, and GPCs are uneven, so some SMs cannot join one.
  const int usable_sms = device.sm_count - device.sm_count / 32;
  plan.cluster = 1;
  while (plan.cluster < kMaxCluster && bounds.rows * plan.cluster * 2 <= usable_sms &&
         bounds.longest_row >= int64_t{kMinSlice} * plan.cluster * 2) {
    plan.cluster *= 2;
  }
  if (plan.cluster == 1) {
    plan.reason = bounds.longest_row < int64_t{kMinSlice} * 2
                      ? "rows are too short to split"
                      : "the batch fills the GPU with a block for each row";
  } else if (has_clusters(device)) {
    SB_PROBE("topk.plan.cluster");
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
  while (plan.capacity < kMaxCapacity && plan.capacity < std::max<double>(admitted, sampling.size)) {
    SB_PROBE("topk.plan.capacity_raised");
    plan.capacity *= 2;
  }
  while (shared_bytes_for(plan.capacity) > device.shared_bytes_per_block) {
    SB_PROBE("topk.plan.capacity_limited");
    plan.capacity /= 2;
  }
  plan.shared_bytes = shared_bytes_for(plan.capacity);
}

/// An SM has registers for kMaxThreads threads. Several small blocks use them better than one
/// large one, since a block that refines leaves the memory system to the others.
void choose_threads(const Device& device, const TopkBounds& bounds, TopkPlan& plan) {
  const int fit = device.shared_bytes_per_sm / (plan.shared_bytes + kReservedBytesPerBlock);
  int blocks_per_sm = 1;
  while (blocks_per_sm < kMaxThreads / kMinThreads && blocks_per_sm * 2 <= fit &&
         bounds.rows > int64_t{device.sm_count} * blocks_per_sm) {
    blocks_per_sm *= 2;
  }
  if (blocks_per_sm == 1) {
    SB_PROBE("topk.plan.block_owns_sm");
  } else {
    SB_PROBE("topk.plan.blocks_share_sm");
  }
  plan.threads = kMaxThreads / blocks_per_sm;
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

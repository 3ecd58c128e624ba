// Every dispatch choice, retry and overflow path of top-K.
#pragma once

#include <array>

#include "kernels/simt/probe.h"
#include "kernels/topk/storage.h"

namespace samebits::topk {

constexpr bool has_clusters(const Device& device) { return device.max_cluster > 1; }
constexpr bool lacks_clusters(const Device& device) { return !has_clusters(device); }
constexpr bool has_wide_clusters(const Device& device) {
  return device.max_cluster >= kMaxCluster && device.sm_count >= 2 * kMaxCluster;
}
constexpr bool lacks_room(const Device& device) {
  return device.shared_bytes_per_block < shared_bytes_for(kMaxCapacity);
}
constexpr bool fits_small_blocks(const Device& device) {
  return blocks_that_fit(device, kMinCapacity) >= kMaxThreads / kMinThreads;
}

inline constexpr auto kProbes = std::to_array<simt::Probe>({
    {"topk.plan.radix"},
    {"topk.plan.self_sampling"},
    {"topk.plan.hinted", nullptr, "topk_decode"},
    {"topk.plan.hinted_without_hints"},
    {"topk.plan.large_blocks"},
    {"topk.plan.medium_blocks"},
    {"topk.plan.small_blocks", fits_small_blocks},
    {"topk.plan.cluster", has_clusters},
    {"topk.plan.wide_cluster", has_wide_clusters},
    {"topk.plan.cluster_unavailable", lacks_clusters},
    {"topk.plan.capacity_raised"},
    {"topk.plan.capacity_limited", lacks_room},
    {"topk.launch.no_rows"},
    {"topk.launch.f32"},
    {"topk.launch.bf16"},
    {"topk.launch.f16"},
    {"topk.launch.strided"},
    {"topk.window.decode", nullptr, "topk_decode"},
    {"topk.window.negative_length", nullptr, "topk_decode"},
    {"topk.window.clamped_to_width", nullptr, "topk_decode"},
    {"topk.window.prefill", nullptr, "topk_prefill"},
    {"topk.window.empty", nullptr, "topk_prefill"},
    {"topk.window.bad", nullptr, "topk_prefill"},
    {"topk.row.all_selected"},
    {"topk.row.staged_whole"},
    {"topk.row.filtered"},
    {"topk.load.vector"},
    {"topk.load.scalar"},
    {"topk.guess.hints", nullptr, "topk_decode"},
    {"topk.guess.no_valid_hint", nullptr, "topk_decode"},
    {"topk.guess.all_hints", nullptr, "topk_decode"},
    {"topk.guess.sample_after_hints", nullptr, "topk_decode"},
    {"topk.guess.sample"},
    {"topk.guess.corrected_sample"},
    {"topk.guess.radix_after_sample"},
    {"topk.guess.on_plateau"},
    {"topk.verify.accepted"},
    {"topk.verify.too_few"},
    {"topk.verify.too_many"},
    {"topk.compact.overflow"},
    {"topk.compact.ties_end_in_chunk"},
    {"topk.cut.narrowed"},
    {"topk.cut.ties_in_stage"},
    {"topk.cut.ties_in_row"},
    {"topk.cluster.histogram", has_clusters},
    {"topk.cluster.gather", has_clusters},
    {"topk.cluster.gather_again", has_clusters},
});

simt::ProbeHits take_probe_hits();

}  // namespace samebits::topk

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

inline constexpr auto kProbes = std::to_array<simt::Probe>({
    {"topk.plan.radix"},
    {"topk.plan.self_sampling"},
    {"topk.plan.hinted", nullptr, "topk_decode"},
    {"topk.plan.hinted_without_hints"},
    {"topk.plan.block_skipping", nullptr, "topk_decode"},
    {"topk.plan.skipping_without_maxima"},
    {"topk.plan.small_blocks"},
    {"topk.plan.large_blocks"},
    {"topk.plan.cluster", has_clusters},
    {"topk.plan.wide_cluster", has_wide_clusters},
    {"topk.plan.cluster_unavailable", lacks_clusters},
    {"topk.plan.short_of_room"},
    {"topk.launch.no_rows"},
    {"topk.launch.f32"},
    {"topk.launch.bf16"},
    {"topk.launch.f16"},
    {"topk.window.decode", nullptr, "topk_decode"},
    {"topk.window.negative_length", nullptr, "topk_decode"},
    {"topk.window.clamped_to_width", nullptr, "topk_decode"},
    {"topk.window.prefill", nullptr, "topk_prefill"},
    {"topk.window.empty", nullptr, "topk_prefill"},
    {"topk.window.bad", nullptr, "topk_prefill"},
    {"topk.row.all_selected"},
    {"topk.row.longest_first"},
    {"topk.load.vector"},
    {"topk.load.scalar"},
    {"topk.load.skipping", nullptr, "topk_decode"},
    {"topk.guess.hints", nullptr, "topk_decode"},
    {"topk.guess.all_hints", nullptr, "topk_decode"},
    {"topk.guess.sample_after_hints", nullptr, "topk_decode"},
    {"topk.guess.dense_sample"},
    {"topk.guess.second_sample"},
    {"topk.guess.radix_after_sample"},
    {"topk.guess.all_scores"},
    {"topk.guess.crowded_bin"},
    {"topk.guess.on_plateau"},
    {"topk.collect.overflow"},
    {"topk.verify.accepted"},
    {"topk.verify.too_few"},
    {"topk.verify.too_many"},
    {"topk.cut.narrowed"},
    {"topk.cut.ties_in_row"},
    {"topk.refine.narrowed"},
    {"topk.refine.ties"},
    {"topk.cluster.histogram", has_clusters},
    {"topk.output.offsets"},
    {"topk.output.pages"},
    {"topk.output.no_table", nullptr, "topk_prefill"},
    {"topk.output.values"},
    {"topk.output.prior"},
    {"topk.prior.bad_slot"},
    {"topk.maxima", nullptr, "topk_decode"},
    {"topk.cluster.hints", has_clusters, "topk_decode"},
});

simt::ProbeHits take_probe_hits();

}  // namespace samebits::topk

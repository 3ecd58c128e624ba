// Every dispatch choice and every kind of row of the recurrent operators.
#pragma once

#include <array>
#include <string_view>

#include "kernels/simt/probe.h"

namespace samebits::recurrent {

inline constexpr std::string_view kBatched = "conv1d gdn mamba2 gdn_layer mamba2_layer";
inline constexpr std::string_view kConvs = "conv1d gdn_layer mamba2_layer";
inline constexpr std::string_view kNorms = "gated_norm gdn_layer mamba2_layer";
inline constexpr std::string_view kScans = "gdn mamba2 gdn_layer mamba2_layer";
inline constexpr std::string_view kLayers = "gdn_layer mamba2_layer";
inline constexpr std::string_view kGdns = "gdn gdn_layer";
inline constexpr std::string_view kMambas = "mamba2 mamba2_layer";

bool has_hopper_kernels(const Device& device);
constexpr bool has_clusters(const Device& device) { return device.arch >= 90; }
inline bool has_clusters_of_four(const Device& device) {
  return has_hopper_kernels(device) && device.max_cluster >= 4;
}
inline bool lacks_hopper_kernels(const Device& device) { return !has_hopper_kernels(device); }

inline constexpr auto kProbes = std::to_array<simt::Probe>({
    {"recurrent.launch.no_rows"},

    {"recurrent.row.inactive", nullptr, kBatched},
    {"recurrent.row.bad_offsets", nullptr, kBatched},
    {"recurrent.row.bad_slot", nullptr, kBatched},
    {"recurrent.row.bad_snapshot", nullptr, kBatched},
    {"recurrent.row.bad_conv_window", nullptr, kConvs},
    {"recurrent.row.empty_in_place", nullptr, kBatched},
    {"recurrent.row.snapshot", nullptr, kBatched},
    {"recurrent.piece.later", nullptr, kConvs},
    {"recurrent.piece.none", nullptr, kConvs},
    {"recurrent.piece.long_search", nullptr, kConvs},
    {"conv1d.plan.packed", nullptr, kConvs},
    {"conv1d.plan.scalar", nullptr, kConvs},
    {"conv1d.plan.long_tiles", nullptr, kConvs},
    {"conv1d.blocks.by_column", nullptr, kConvs},
    {"conv1d.blocks.by_channel", nullptr, kConvs},
    {"conv1d.window.reset", nullptr, kConvs},
    {"conv1d.window.from_state", nullptr, kConvs},
    {"conv1d.window.from_tokens", nullptr, kConvs},
    {"conv1d.save.old_input", nullptr, kConvs},
    {"conv1d.save.drafts", nullptr, kConvs},
    {"gated_norm.plan.packed", nullptr, kNorms},
    {"gated_norm.plan.scalar", nullptr, kNorms},
    {"gated_norm.plan.long_tiles", nullptr, kNorms},
    {"gated_norm.sum.within_warp", nullptr, kNorms},
    {"gated_norm.sum.across_warps", nullptr, kNorms},
    {"gated_norm.gate_first", nullptr, "gated_norm mamba2_layer"},
    {"gated_norm.gate_last", nullptr, "gated_norm gdn_layer"},
    {"scan.plan.direct", nullptr, kScans},
    {"scan.plan.pipelined", nullptr, kScans},
    {"scan.plan.general_key_dim", nullptr, kScans},
    {"scan.plan.general_alignment", nullptr, kScans},
    {"scan.plan.many_rows", nullptr, kScans},
    {"scan.launch.k64", nullptr, kScans},
    {"scan.launch.k96", nullptr, kScans},
    {"scan.launch.k128", nullptr, kScans},
    {"scan.launch.k256", nullptr, kScans},
    {"scan.keys.packed", nullptr, kScans},
    {"scan.keys.scalar", nullptr, "gdn mamba2"},
    {"scan.steps.whole_tile", nullptr, kScans},
    {"scan.steps.decode", nullptr, kScans},
    {"scan.decode.guessed_wrong", nullptr, kScans},
    {"scan.state.reset", nullptr, kScans},
    {"scan.state.f32", nullptr, kScans},
    {"scan.state.16_bit", nullptr, kScans},
    {"scan.state.rounded_in_prefill", nullptr, kScans},
    {"scan.state.rounded_in_verify", nullptr, kScans},
    {"mamba2.step.softplus", nullptr, kMambas},
    {"mamba2.out.gated", nullptr, "mamba2"},
    {"chunks.plan.expects_none", nullptr, kScans},
    {"chunks.plan.single", has_hopper_kernels, kMambas},
    {"chunks.plan.shared_keys", has_hopper_kernels, kMambas},
    {"chunks.plan.pair", has_hopper_kernels, kGdns},
    {"chunks.plan.spread", has_hopper_kernels, kGdns},
    {"chunks.plan.own_preparers", has_clusters_of_four, kGdns},
    {"chunks.plan.either", has_hopper_kernels, kGdns},
    {"chunks.walk.few_rows", has_hopper_kernels, kGdns},
    {"chunks.walk.many_rows", has_hopper_kernels, kGdns},
    {"chunks.plan.other_gpu", lacks_hopper_kernels, kScans},
    {"chunks.plan.long_keys", has_hopper_kernels, kScans},
    {"chunks.plan.scalar", nullptr, kScans},
    {"chunks.plan.strides", has_hopper_kernels, kScans},
    {"chunks.plan.pools", has_hopper_kernels, kScans},
    {"chunks.launch.long_keys", nullptr, kScans},
    {"chunks.launch.f16", nullptr, kScans},
    {"chunks.walk.later_item", nullptr, kScans},
    {"chunks.walk.later_rows", nullptr, kScans},
    {"chunks.portable.packed", nullptr, kScans},
    {"chunks.portable.scalar", nullptr, kScans},
    {"chunks.hopper.whole_step", has_hopper_kernels, kScans},
    {"chunks.hopper.short_step", has_hopper_kernels, kScans},
    {"chunks.prepare.norms", nullptr, kGdns},
    {"chunks.step.aside", nullptr, kScans},
    {"chunks.state.reset", nullptr, kScans},
    {"chunks.state.16_bit", nullptr, kScans},
    {"chunks.state.padded", nullptr, kScans},
    {"chunks.out.gated", nullptr, "mamba2"},
    {"recurrent.row.too_many_drafts", nullptr, kScans},
    {"scan.log.replay", nullptr, kScans},
    {"scan.log.deferred", nullptr, kScans},
    {"scan.log.full", nullptr, kScans},
    {"scan.log.drafts", nullptr, kScans},
    {"scan.log.emptied_for_drafts", nullptr, kScans},
    {"chunks.state.replay", nullptr, kScans},
    {"log.accept.marks", nullptr, kScans},
    {"log.accept.window", nullptr, kLayers},
    {"log.flush", nullptr, kScans},
    {"log.bad_slot", nullptr, kScans},
    {"layer.plan.fused", has_clusters, kLayers},
    {"layer.fused.dead_row", has_clusters, kLayers},
    {"layer.fused.empty_row", has_clusters, kLayers},
    {"layer.fused.later_token", has_clusters, kLayers},
    {"layer.fused.logged", has_clusters, kLayers},
    {"commit.empties_log", nullptr, kScans},
    {"commit.packed", nullptr, kBatched},
    {"commit.scalar", nullptr, kConvs},
    {"commit.nothing", nullptr, kBatched},
    {"commit.bad", nullptr, kBatched},
});

// Each kernel file has flags of its own on a GPU.
namespace conv {
simt::ProbeHits take_probe_hits();
}
namespace norm {
simt::ProbeHits take_probe_hits();
}
namespace gdn {
simt::ProbeHits take_probe_hits();
}
namespace mamba2 {
simt::ProbeHits take_probe_hits();
}
namespace chunked_gdn {
simt::ProbeHits take_probe_hits();
}
namespace chunked_mamba2 {
simt::ProbeHits take_probe_hits();
}
namespace fused {
simt::ProbeHits take_probe_hits();
}
namespace logs {
simt::ProbeHits take_probe_hits();
}
namespace commit {
simt::ProbeHits take_probe_hits();
}

inline simt::ProbeHits take_all_probe_hits() {
  return conv::take_probe_hits() | norm::take_probe_hits() | gdn::take_probe_hits() |
         mamba2::take_probe_hits() | chunked_gdn::take_probe_hits() |
         chunked_mamba2::take_probe_hits() | commit::take_probe_hits() | logs::take_probe_hits() |
         fused::take_probe_hits();
}

}  // namespace samebits::recurrent

// Every dispatch choice and every kind of row of the recurrent operators.
#pragma once

#include <array>

#include "kernels/simt/probe.h"

namespace samebits::recurrent {

inline constexpr auto kProbes = std::to_array<simt::Probe>({
    {"recurrent.launch.no_rows"},

    {"recurrent.row.inactive"},
    {"recurrent.row.bad_offsets"},
    {"recurrent.row.bad_slot"},
    {"recurrent.row.bad_snapshot"},
    {"recurrent.row.bad_conv_window"},
    {"recurrent.row.empty_in_place"},
    {"recurrent.row.snapshot"},
    {"recurrent.piece.later"},
    {"recurrent.piece.none"},
    {"recurrent.piece.long_search"},
    {"conv1d.plan.packed"},
    {"conv1d.plan.scalar"},
    {"conv1d.plan.long_tiles"},
    {"conv1d.window.reset"},
    {"conv1d.window.from_state"},
    {"conv1d.window.from_tokens"},
    {"conv1d.save.old_input"},
    {"conv1d.save.drafts"},
    {"gated_norm.plan.packed"},
    {"gated_norm.plan.scalar"},
    {"gated_norm.plan.long_tiles"},
    {"gated_norm.sum.within_warp"},
    {"gated_norm.sum.across_warps"},
    {"gated_norm.gate_first"},
    {"gated_norm.gate_last"},
    {"scan.plan.direct"},
    {"scan.plan.pipelined"},
    {"scan.plan.general_key_dim"},
    {"scan.plan.general_alignment"},
    {"scan.plan.smaller_blocks"},
    {"scan.launch.k64"},
    {"scan.launch.k96"},
    {"scan.launch.k128"},
    {"scan.launch.k256"},
    {"scan.keys.packed"},
    {"scan.keys.scalar"},
    {"scan.state.reset"},
    {"scan.state.f32"},
    {"scan.state.16_bit"},
    {"scan.state.rounded_in_prefill"},
    {"scan.state.rounded_in_verify"},
    {"gdn.gates.fused"},
    {"gdn.gates.prepared"},
    {"gdn.keys.normed"},
    {"gdn.keys.prepared"},
    {"mamba2.step.softplus"},
    {"mamba2.out.gated"},
    {"commit.packed"},
    {"commit.scalar"},
    {"commit.nothing"},
    {"commit.bad"},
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
namespace commit {
simt::ProbeHits take_probe_hits();
}

inline simt::ProbeHits take_all_probe_hits() {
  return conv::take_probe_hits() | norm::take_probe_hits() | gdn::take_probe_hits() |
         mamba2::take_probe_hits() | commit::take_probe_hits();
}

}  // namespace samebits::recurrent

"""The recurrent Gated DeltaNet kernel of flash-linear-attention (fla-core on PyPI)."""

from importlib.metadata import version
from typing import Any

from fla.ops.gated_delta_rule import fused_recurrent_gated_delta_rule
from torch import Tensor

CONTRACT = {
    "description": f"fused_recurrent_gated_delta_rule of fla-core {version('fla-core')}",
    "device": "cuda",
    "states": "gathered",
    "state_layout": "kv",
    "gates": "prepared",
    "features": ["padding", "split_anywhere"],
    "properties": ["accuracy", "frame", "poison", "repeat", "alone", "split", "graph"],
}


def gdn(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, state: Tensor, offsets: Tensor
) -> Any:
    out, final = fused_recurrent_gated_delta_rule(
        q[None],
        k[None],
        v[None],
        g=g[None],
        beta=beta[None],
        initial_state=state,
        output_final_state=True,
        use_qk_l2norm_in_kernel=True,
        cu_seqlens=offsets,
    )
    return out[0], final

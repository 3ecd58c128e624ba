"""The chunk Gated DeltaNet kernel of flash-linear-attention (fla-core on PyPI)."""

from importlib.metadata import version
from typing import Any

from fla.ops.gated_delta_rule import chunk_gated_delta_rule
from torch import Tensor

CONTRACT = {
    "description": f"chunk_gated_delta_rule of fla-core {version('fla-core')}",
    "device": "cuda",
    "states": "gathered",
    "state_layout": "kv",
    "gates": "prepared",
    "roundings": {"prefill": "bf16", "decode": "bf16", "chunk": 64},
    "properties": ["accuracy", "frame", "poison", "repeat", "alone", "split"],
}


def gdn(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, state: Tensor, offsets: Tensor
) -> Any:
    out, final = chunk_gated_delta_rule(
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

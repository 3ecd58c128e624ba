"""The packed chunk scan of mamba-ssm. It takes no initial state for each sequence."""

import sys
import types
from importlib.metadata import distribution

import torch
from torch import Tensor

# The package's own __init__ needs compiled extensions, which its Triton kernels do not.
package = sys.modules["mamba_ssm"] = types.ModuleType("mamba_ssm")
package.__path__ = [str(distribution("mamba-ssm").locate_file("mamba_ssm"))]
from mamba_ssm.ops.triton.ssd_combined import mamba_chunk_scan_combined  # noqa: E402

CONTRACT = {
    "description": f"mamba_chunk_scan_combined of mamba-ssm {distribution('mamba-ssm').version}",
    "device": "cuda",
    "states": "gathered",
    "resumes": False,
    # Each shape takes about a minute to compile.
    "shapes": [{"heads": 4, "groups": 2, "value_dim": 64, "key_dim": 64}],
    "roundings": {"prefill": "bf16", "decode": "bf16", "chunk": 128},
    "properties": ["accuracy", "frame", "poison", "repeat", "alone"],
}


def mamba2(
    x: Tensor,
    dt: Tensor,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    state: Tensor,
    offsets: Tensor,
    d: Tensor,
    dt_bias: Tensor,
) -> tuple[Tensor, Tensor]:
    tokens = torch.arange(len(x), device=x.device, dtype=torch.int32)
    rows = torch.bucketize(tokens, offsets[1:], right=True, out_int32=True)
    out, states = mamba_chunk_scan_combined(
        *(x[None], dt[None], a, b[None], c[None], 128, d),
        dt_bias=dt_bias,
        seq_idx=rows[None],
        cu_seqlens=offsets,
        dt_softplus=True,
        return_varlen_states=True,
    )
    return out[0], states

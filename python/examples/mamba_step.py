"""The Triton decode step of mamba-ssm, which updates its slots in place."""

import sys
import types
from importlib.metadata import distribution
from typing import Any

from torch import Tensor

# The package's own __init__ needs compiled extensions, which its Triton kernels do not.
package = sys.modules["mamba_ssm"] = types.ModuleType("mamba_ssm")
package.__path__ = [str(distribution("mamba-ssm").locate_file("mamba_ssm"))]
from mamba_ssm.ops.triton.selective_state_update import selective_state_update  # noqa: E402

CONTRACT = {
    "description": f"selective_state_update of mamba-ssm {distribution('mamba-ssm').version}",
    "device": "cuda",
    "prefill": False,
    "state_dtypes": ["f32", "bf16"],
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
    slots: Tensor,
    out: Tensor,
    d: Tensor,
    dt_bias: Tensor,
) -> Any:
    return selective_state_update(
        *(state, x, dt[..., None].expand_as(x), a[:, None, None].expand_as(state[0]), b, c),
        D=d[:, None].expand_as(x[0]),
        dt_bias=dt_bias[:, None].expand_as(x[0]),
        dt_softplus=True,
        state_batch_indices=slots,
    )

"""The PyTorch Mamba2 of Nemotron-H in transformers, one request at a time."""

import inspect
from itertools import pairwise

import torch
import transformers
from torch import Tensor
from transformers.models.nemotron_h import modeling_nemotron_h as nemotron

CONTRACT = {
    "description": f"the PyTorch Mamba2 of transformers {transformers.__version__}",
    "arrays": "torch",
    "states": "gathered",
    # It takes the softplus, and a decode's products, in the activations' type.
    "roundings": {"gates": "bf16", "decode": "bf16", "prefill": "bf16", "chunk": 64},
    "properties": ["accuracy", "frame", "poison", "repeat", "alone"],
}

# Otherwise transformers calls mamba_ssm where that is installed.
scan = inspect.unwrap(nemotron.mamba2_chunk_scan)
step = inspect.unwrap(nemotron.mamba2_selective_state_update)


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
    out = torch.empty_like(x)
    for row, (begin, end) in enumerate(pairwise(offsets.tolist())):
        own, initial = slice(begin, end), state[None, row]
        if end - begin == 1:
            rule = (dt[own, :, None].expand_as(x[own]), a[:, None, None], b[own], c[own])
            out[own] = step(initial, x[own], *rule, d[:, None], dt_bias[:, None], dt_softplus=True)
        else:
            inputs = (x[None, own], dt[None, own], a, b[None, own], c[None, own], 64, d, dt_bias)
            out[own], state[row] = scan(*inputs, initial, True, return_final_states=True)
    return out, state

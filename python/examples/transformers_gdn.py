"""The PyTorch Gated DeltaNet of Qwen3.5 in transformers, one request at a time."""

import inspect
from itertools import pairwise

import torch
import transformers
from torch import Tensor
from transformers.models.qwen3_5 import modeling_qwen3_5 as qwen

CONTRACT = {
    "description": f"the PyTorch GDN of transformers {transformers.__version__}",
    "arrays": "torch",
    "states": "gathered",
    "state_layout": "kv",
    "gates": "prepared",
    "roundings": {"chunk": 64},
    "properties": ["accuracy", "frame", "poison", "repeat", "alone"],
}

# Otherwise transformers calls FLA where that is installed.
chunked = inspect.unwrap(qwen.torch_chunk_gated_delta_rule)
recurrent = inspect.unwrap(qwen.torch_recurrent_gated_delta_rule)


def gdn(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, state: Tensor, offsets: Tensor
) -> tuple[Tensor, Tensor]:
    q, k = (x.repeat_interleave(v.shape[1] // k.shape[1], dim=1) for x in (q, k))
    results = [
        (chunked if end - begin > 1 else recurrent)(
            *(x[None, begin:end] for x in (q, k, v, g, beta)),
            initial_state=state[None, row],
            output_final_state=True,
            use_qk_l2norm_in_kernel=True,
        )
        for row, (begin, end) in enumerate(pairwise(offsets.tolist()))
    ]
    return torch.cat([out[0] for out, _ in results]), torch.cat([final for _, final in results])

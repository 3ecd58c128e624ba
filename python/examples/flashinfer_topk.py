"""FlashInfer's ragged top-K (flashinfer-python on PyPI), in its default mode."""

import flashinfer
import torch
from torch import Tensor

CONTRACT = {
    "description": f"top_k_ragged_transform of FlashInfer {flashinfer.__version__}",
    "device": "cuda",
    "dtypes": ["f32", "bf16", "f16"],
    "ks": [1024, 2048],
    "ties": "any",
    "order": "any",
    "nan": "never",
    "properties": ["accuracy", "frame"],
}


def topk_decode(logits: Tensor, seq_lens: Tensor, out: Tensor) -> None:
    rows, width = logits.shape
    if width == 0:
        raise NotImplementedError("rows of no columns")
    offsets = torch.zeros(rows, dtype=torch.int32, device=logits.device)
    lengths = seq_lens.clamp(0, width)
    out.copy_(flashinfer.top_k_ragged_transform(logits, offsets, lengths, out.shape[1]))

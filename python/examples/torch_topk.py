"""torch.topk, on the GPU if there is one."""

import torch
from torch import Tensor

CONTRACT = {
    "description": f"torch.topk {torch.__version__}",
    "device": "cuda" if torch.cuda.is_available() else "cpu",
    "arrays": "torch",
    "compiles": False,
    "dtypes": ["f32", "bf16", "f16"],
    "strided": True,
    "ties": "any",
    "properties": ["accuracy", "frame", "poison", "repeat", "alone"],
}


def topk_prefill(logits: Tensor, row_starts: Tensor, row_ends: Tensor, out: Tensor) -> None:
    out.fill_(-1)
    for row, (start, end) in enumerate(zip(row_starts.tolist(), row_ends.tolist(), strict=True)):
        scores = logits[row, start : max(start, end)]
        k = min(out.shape[1], len(scores))
        out[row, :k] = scores.topk(k).indices


def topk_decode(
    logits: Tensor, seq_lens: Tensor, out: Tensor, next_n: int = 1, compress_ratio: int = 1
) -> None:
    drafts = torch.arange(1 - next_n, 1, device=logits.device)
    ends = (seq_lens[:, None] + drafts).flatten().clamp(min=0) // compress_ratio
    topk_prefill(logits, torch.zeros_like(ends), ends, out)

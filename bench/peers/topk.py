"""Top-K on full rows of standard normal scores."""

from collections.abc import Iterator
from functools import partial

import samebits
import torch
from torch import Tensor

from .contest import OURS, Call, Contest, Round, peer


def draw(operator: str, k: int, rows: int, length: int) -> Round:
    logits = torch.randn(rows, length)
    ends = torch.full((rows,), length, dtype=torch.int32)
    zeros = torch.zeros_like(ends)
    out = torch.empty(rows, k, dtype=torch.int32)

    def ours() -> list[Tensor]:
        if operator == "topk_decode":
            samebits.topk_decode(logits, ends, out)
        else:
            samebits.topk_prefill(logits, zeros, ends, out)
        return [out]

    calls: dict[str, Call] = {OURS: ours, "torch": lambda: logits.topk(k, sorted=False)[::-1]}
    if flashinfer := peer("flashinfer.topk"):
        select = partial(flashinfer.top_k_ragged_transform, logits, zeros, ends, k)
        calls["FlashInfer"] = lambda: [select()]
        calls["FlashInfer invariant"] = lambda: [
            select(deterministic=True, tie_break=flashinfer.TopKTieBreak.SMALL)
        ]
    return Round(
        calls,
        logits.nbytes,
        answer=lambda indices: logits.gather(1, indices.long()).sort().values,
        tolerance=0,
    )


def contests() -> Iterator[Contest]:
    shapes = [(rows, length) for length in (8192, 32768, 131072) for rows in (1, 8, 64, 256)]
    for k in (512, 2048):
        for rows, length in (*shapes, (1, 1 << 20), (8, 1 << 20), (4096, 32768)):
            operator = "topk_prefill" if rows == 4096 else "topk_decode"
            name = f"k={k} {rows}x{length}"
            yield Contest(operator, name, partial(draw, operator, k, rows, length))

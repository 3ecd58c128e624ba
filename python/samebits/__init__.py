"""Serving kernels whose bits depend only on the request, and the harness that checks it."""

import importlib
from typing import TYPE_CHECKING, Any

from ._core import log_words
from .harness import check, save_case
from .operators import (
    accept,
    commit,
    conv1d,
    flush,
    gated_norm,
    gdn,
    gdn_layer,
    mamba2,
    mamba2_layer,
    topk_block_maxima,
    topk_decode,
    topk_prefill,
)

__all__ = [
    "accept",
    "check",
    "commit",
    "conv1d",
    "flush",
    "gated_norm",
    "gdn",
    "gdn_layer",
    "log_words",
    "mamba2",
    "mamba2_layer",
    "save_case",
    "topk_block_maxima",
    "topk_decode",
    "topk_prefill",
]

if TYPE_CHECKING:
    from .fla import chunk_gated_delta_rule as chunk_gated_delta_rule
    from .fla import fused_recurrent_gated_delta_rule as fused_recurrent_gated_delta_rule
    from .mamba import mamba_chunk_scan_combined as mamba_chunk_scan_combined
    from .mamba import selective_state_update as selective_state_update
else:

    def __getattr__(name: str) -> Any:
        """These need torch, which the rest does not."""
        if name in ("chunk_gated_delta_rule", "fused_recurrent_gated_delta_rule"):
            return getattr(importlib.import_module("samebits.fla"), name)
        if name in ("mamba_chunk_scan_combined", "selective_state_update"):
            return getattr(importlib.import_module("samebits.mamba"), name)
        raise AttributeError(f"module 'samebits' has no attribute {name!r}")

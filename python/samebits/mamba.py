"""Mamba2 with the signatures of mamba_ssm, for inference."""

from typing import Any

import torch
from torch import Tensor

from ._batches import all_prefill, pool_of, refuse, refuse_gradients, rows_of


def _per_head(name: str, tensor: Tensor, axes: int) -> Tensor:
    """Mamba2 expands one value for each head. Mamba's differ along those axes."""
    while tensor.ndim > axes:
        if tensor.shape[-1] != 1 and tensor.stride(-1) != 0:
            raise NotImplementedError(f"{name} must be one value for each head, or an expand of it")
        tensor = tensor[..., 0]
    return tensor


def selective_state_update(
    state: Tensor,
    x: Tensor,
    dt: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None = None,
    z: Tensor | None = None,
    dt_bias: Tensor | None = None,
    dt_softplus: bool = False,
    state_batch_indices: Tensor | None = None,
) -> Tensor:
    refuse(a_state_without_heads=state.ndim != 4)
    refuse_gradients(x, dt, A, B, C, D, z, dt_bias)
    offsets, slots = rows_of(x[:, None], None)
    out = x.new_empty(x.shape)
    torch.ops.samebits.mamba2(
        x,
        _per_head("dt", dt, 2),
        _per_head("A", A, 1),
        B if B.ndim == 3 else B[:, None],
        C if C.ndim == 3 else C[:, None],
        state,
        offsets,
        slots if state_batch_indices is None else state_batch_indices.int(),
        out,
        z=z,
        d=None if D is None else _per_head("D", D, 1),
        dt_bias=None if dt_bias is None else _per_head("dt_bias", dt_bias, 1),
        softplus=dt_softplus,
        numerics="recurrent",
    )
    return out


def mamba_chunk_scan_combined(
    x: Tensor,
    dt: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    chunk_size: int,
    D: Tensor | None = None,
    z: Tensor | None = None,
    dt_bias: Tensor | None = None,
    initial_states: Tensor | None = None,
    seq_idx: Tensor | None = None,
    cu_seqlens: Tensor | None = None,
    dt_softplus: bool = False,
    dt_limit: tuple[float, float] = (0.0, float("inf")),
    return_final_states: bool = False,
    return_varlen_states: bool = False,
) -> Any:
    """`chunk_size` changes nothing. Packed sequences need `cu_seqlens`."""
    refuse(
        seq_idx_without_cu_seqlens=seq_idx is not None and cu_seqlens is None,
        varlen_states_without_cu_seqlens=return_varlen_states and cu_seqlens is None,
    )
    refuse_gradients(x, dt, A, B, C, D, z, dt_bias, initial_states)
    offsets, slots = rows_of(x, cu_seqlens)
    state = pool_of(initial_states, (len(slots), *x.shape[2:], B.shape[-1]), x)
    out = x.new_empty(x.shape)
    torch.ops.samebits.mamba2(
        x.flatten(0, 1),
        dt.flatten(0, 1),
        A,
        B.flatten(0, 1),
        C.flatten(0, 1),
        state,
        offsets,
        slots,
        out.flatten(0, 1),
        z=None if z is None else z.flatten(0, 1),
        d=None if D is None else _per_head("D", D, 1),
        dt_bias=dt_bias,
        softplus=dt_softplus,
        dt_min=dt_limit[0],
        dt_max=dt_limit[1],
        is_prefill=all_prefill(slots),
    )
    results = [out]
    if return_final_states:
        results.append(state if cu_seqlens is None else state[-1:])
    if return_varlen_states:
        results.append(state)
    return tuple(results) if len(results) > 1 else out

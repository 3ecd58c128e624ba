"""Gated DeltaNet with the signatures of flash-linear-attention, for inference."""

from typing import Any

import torch
from torch import Tensor

from ._batches import all_prefill, pool_of, refuse, refuse_gradients, rows_of


def chunk_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    use_beta_sigmoid_in_kernel: bool = False,
    allow_neg_eigval: bool = False,
    state_v_first: bool = False,
    cu_seqlens: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, Tensor | None]:
    """Like FLA, it ignores keywords that it does not know."""
    numerics = others.get("numerics", "chunked")
    names = ("cp_context", "return_intermediate_states", "head_first", "gk", "gv")
    refuse(**{name: others.get(name) for name in names})
    refuse_gradients(q, k, v, g, beta, initial_state)
    state_v_first = others.get("transpose_state_layout", state_v_first)
    a_log, dt_bias = None, None
    if others.get("use_gate_in_kernel"):
        a_log, dt_bias = others["A_log"], others.get("dt_bias")
    # The kernel takes both gates raw, or both prepared.
    if a_log is not None and not use_beta_sigmoid_in_kernel:
        biased = g.float() if dt_bias is None else g.float() + dt_bias
        g, a_log, dt_bias = -a_log.float().exp() * torch.nn.functional.softplus(biased), None, None
    if a_log is None and use_beta_sigmoid_in_kernel:
        beta = beta.float().sigmoid()

    offsets, slots = rows_of(q, cu_seqlens)
    if initial_state is not None and not state_v_first:
        initial_state = initial_state.transpose(-1, -2)
    state = pool_of(initial_state, (len(slots), *v.shape[2:], k.shape[-1]), v)
    out = v.new_empty(v.shape)
    torch.ops.samebits.gdn(
        *(tensor.flatten(0, 1) for tensor in (q, k, v, g, beta)),
        state,
        offsets,
        slots,
        out.flatten(0, 1),
        a_log=a_log,
        dt_bias=dt_bias,
        l2_norm=use_qk_l2norm_in_kernel,
        double_beta=use_beta_sigmoid_in_kernel and allow_neg_eigval,
        scale=scale,
        numerics=numerics,
        is_prefill=all_prefill(slots) if numerics == "chunked" else None,
    )
    if not output_final_state:
        return out, None
    return out, state if state_v_first else state.transpose(-1, -2).contiguous()


def fused_recurrent_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None = None,
    gk: Tensor | None = None,
    gv: Tensor | None = None,
    beta: Tensor | None = None,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    **others: Any,
) -> tuple[Tensor, Tensor | None]:
    return chunk_gated_delta_rule(
        q,
        k,
        v,
        v.new_zeros(v.shape[:-1]) if g is None else g,
        v.new_ones(v.shape[:-1]) if beta is None else beta,
        scale,
        initial_state,
        output_final_state,
        use_qk_l2norm_in_kernel,
        gk=gk,
        gv=gv,
        numerics="recurrent",
        **others,
    )

"""The operators. They write `out` and the pools in place, and never wait for the GPU.

Each runs on its arrays' device and their library's current stream, or on the emulator for host
arrays. Bad arguments raise a ValueError. The C++ headers give the full contracts.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from ._binding import operator

# Any DLPack arrays. The names tell the binding what each is for.
Input: TypeAlias = Any
Output: TypeAlias = Any
Workspace: TypeAlias = Any
Stream: TypeAlias = int


@operator
def topk_decode(
    logits: Input,
    seq_lens: Input,
    out: Output,
    next_n: int = 1,
    compress_ratio: int = 1,
    hints: Input | None = None,
    engine: str = "auto",
    *,
    longest_row: int = 0,
    status: Output | None = None,
    block_maxima: Input | None = None,
    page_table: Input | None = None,
    page_size: int = 1,
    page_stride: int = 0,
    offsets: Input | None = None,
    indices: Output | None = None,
    values: Output | None = None,
    prior: Output | None = None,
    slots: Input | None = None,
    enable_heuristic_topk: bool | None = None,
    use_self_sampling_topk: bool | None = None,
    use_gvr_emission: bool | None = None,
    workspace: Workspace | None = None,
    stream: Stream | None = None,
) -> None:
    """The indices of each row's K highest scores, ascending, then -1. `out` is int32 [rows, K]."""


@operator
def topk_prefill(
    logits: Input,
    row_starts: Input,
    row_ends: Input,
    out: Output,
    *,
    engine: str = "auto",
    longest_row: int = 0,
    status: Output | None = None,
    row_requests: Input | None = None,
    page_table: Input | None = None,
    page_size: int = 1,
    page_stride: int = 0,
    offsets: Input | None = None,
    indices: Output | None = None,
    values: Output | None = None,
    prior: Output | None = None,
    slots: Input | None = None,
    enable_heuristic_topk: bool | None = None,
    use_self_sampling_topk: bool | None = None,
    use_gvr_emission: bool | None = None,
    workspace: Workspace | None = None,
    stream: Stream | None = None,
) -> None:
    """As `topk_decode`, over each row's window. Indices count from the window's start."""


@operator
def topk_block_maxima(
    logits: Input,
    seq_lens: Input,
    block_maxima: Output,
    next_n: int = 1,
    compress_ratio: int = 1,
    *,
    stream: Stream | None = None,
) -> None:
    """The maximum of every 32 scores, for `topk_decode`, as float32 [rows, ceil(width / 32)]."""


@operator
def conv1d(
    x: Input,
    conv_weight: Input,
    conv_state: Output,
    offsets: Input,
    read_slots: Input,
    out: Output,
    *,
    conv_bias: Input | None = None,
    silu: bool = True,
    conv_snapshots: Output | None = None,
    conv_slots: Input | None = None,
    conv_offsets: Input | None = None,
    write_slots: Input | None = None,
    has_state: Input | None = None,
    is_prefill: Input | None = None,
    snapshot_slots: Input | None = None,
    snapshot_positions: Input | None = None,
    pad_slot: int = -1,
    longest_row: int = 0,
    status: Output | None = None,
    is_verify: Input | None = None,
    workspace: Workspace | None = None,
    stream: Stream | None = None,
) -> None:
    """A causal depthwise conv on x [tokens, channels], with windows [slots, channels, W - 1]."""


@operator
def gdn(
    q: Input,
    k: Input,
    v: Input,
    a: Input,
    b: Input,
    state: Output,
    offsets: Input,
    read_slots: Input,
    out: Output,
    *,
    a_log: Input | None = None,
    dt_bias: Input | None = None,
    l2_norm: bool = True,
    double_beta: bool = False,
    scale: float | None = None,
    numerics: str = "chunked",
    snapshots: Output | None = None,
    write_slots: Input | None = None,
    has_state: Input | None = None,
    is_prefill: Input | None = None,
    snapshot_slots: Input | None = None,
    snapshot_positions: Input | None = None,
    pad_slot: int = -1,
    longest_row: int = 0,
    status: Output | None = None,
    log: Output | None = None,
    is_verify: Input | None = None,
    workspace: Workspace | None = None,
    stream: Stream | None = None,
) -> None:
    """The gated delta rule, with state [slots, heads, V, K].

    Without `a_log`, `a` is the log of the decay and `b` is beta.
    """


@operator
def mamba2(
    x: Input,
    dt: Input,
    a: Input,
    b: Input,
    c: Input,
    state: Output,
    offsets: Input,
    read_slots: Input,
    out: Output,
    *,
    z: Input | None = None,
    d: Input | None = None,
    dt_bias: Input | None = None,
    softplus: bool = True,
    dt_min: float | None = None,
    dt_max: float | None = None,
    numerics: str = "chunked",
    snapshots: Output | None = None,
    write_slots: Input | None = None,
    has_state: Input | None = None,
    is_prefill: Input | None = None,
    snapshot_slots: Input | None = None,
    snapshot_positions: Input | None = None,
    pad_slot: int = -1,
    longest_row: int = 0,
    status: Output | None = None,
    log: Output | None = None,
    is_verify: Input | None = None,
    workspace: Workspace | None = None,
    stream: Stream | None = None,
) -> None:
    """Mamba2's selective state update, with state [slots, heads, V, K]. `a` is -exp(A_log)."""


@operator
def gated_norm(
    x: Input,
    z: Input,
    norm_weight: Input,
    out: Output,
    *,
    epsilon: float = 1e-6,
    gate_first: bool = False,
    workspace: Workspace | None = None,
    stream: Stream | None = None,
) -> None:
    """An RMS norm over the last axis of x [tokens, groups, size], gated by silu(z)."""


@operator
def gdn_layer(
    x: Input,
    z: Input,
    a: Input,
    b: Input,
    conv_weight: Input,
    norm_weight: Input,
    conv_state: Output,
    state: Output,
    offsets: Input,
    read_slots: Input,
    out: Output,
    *,
    conv_bias: Input | None = None,
    silu: bool = True,
    conv_snapshots: Output | None = None,
    conv_slots: Input | None = None,
    conv_offsets: Input | None = None,
    a_log: Input | None = None,
    dt_bias: Input | None = None,
    l2_norm: bool = True,
    double_beta: bool = False,
    scale: float | None = None,
    epsilon: float = 1e-6,
    gate_first: bool = False,
    numerics: str = "chunked",
    snapshots: Output | None = None,
    write_slots: Input | None = None,
    has_state: Input | None = None,
    is_prefill: Input | None = None,
    snapshot_slots: Input | None = None,
    snapshot_positions: Input | None = None,
    pad_slot: int = -1,
    longest_row: int = 0,
    status: Output | None = None,
    log: Output | None = None,
    is_verify: Input | None = None,
    workspace: Workspace | None = None,
    stream: Stream | None = None,
) -> None:
    """`conv1d`, `gdn` and `gated_norm`. The channels of x are q, k and v."""


@operator
def mamba2_layer(
    x: Input,
    z: Input,
    dt: Input,
    a: Input,
    conv_weight: Input,
    norm_weight: Input,
    conv_state: Output,
    state: Output,
    offsets: Input,
    read_slots: Input,
    out: Output,
    *,
    conv_bias: Input | None = None,
    silu: bool = True,
    conv_snapshots: Output | None = None,
    conv_slots: Input | None = None,
    conv_offsets: Input | None = None,
    d: Input | None = None,
    dt_bias: Input | None = None,
    softplus: bool = True,
    dt_min: float | None = None,
    dt_max: float | None = None,
    epsilon: float = 1e-5,
    gate_first: bool = True,
    numerics: str = "chunked",
    snapshots: Output | None = None,
    write_slots: Input | None = None,
    has_state: Input | None = None,
    is_prefill: Input | None = None,
    snapshot_slots: Input | None = None,
    snapshot_positions: Input | None = None,
    pad_slot: int = -1,
    longest_row: int = 0,
    status: Output | None = None,
    log: Output | None = None,
    is_verify: Input | None = None,
    workspace: Workspace | None = None,
    stream: Stream | None = None,
) -> None:
    """`conv1d`, `mamba2` and `gated_norm`. The channels of x are x, b and c."""


@operator
def commit(
    snapshot_slots: Input,
    accepted: Input,
    slots: Input,
    *,
    state: Output | None = None,
    snapshots: Input | None = None,
    conv_state: Output | None = None,
    conv_snapshots: Input | None = None,
    pad_slot: int = -1,
    status: Output | None = None,
    log: Output | None = None,
    stream: Stream | None = None,
) -> None:
    """After a verify step, copies each row's accepted snapshot into its slot."""


@operator
def accept(
    accepted: Input,
    slots: Input,
    *,
    state: Input | None = None,
    log: Output | None = None,
    conv_state: Output | None = None,
    conv_width: int = 4,
    pad_slot: int = -1,
    status: Output | None = None,
    stream: Stream | None = None,
) -> None:
    """After a step with `is_verify`, keeps each row's first drafts."""


@operator
def flush(
    slots: Input,
    state: Output,
    log: Output,
    *,
    pad_slot: int = -1,
    status: Output | None = None,
    stream: Stream | None = None,
) -> None:
    """Brings the slots' states up to date, and empties their logs."""

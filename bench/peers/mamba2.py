"""Mamba2 at 128 heads in 8 groups, beside mamba-ssm."""

from collections.abc import Iterator, Sequence
from functools import partial

import samebits
import torch
from torch import Tensor

from .contest import OURS, Call, Contest, Round, halves, peer, size_of
from .recurrent import Conv, Job, Pool

MAMBA_CHUNK = 256  # Faster than 128 on every shape here.


class Gates:
    def __init__(self, job: Job) -> None:
        self.dt = job.activations(job.heads)
        self.a = torch.empty(job.heads).uniform_(-16, -1)
        self.d = torch.randn(job.heads)
        self.dt_bias = job.step_biases()
        self.keywords = {"d": self.d, "dt_bias": self.dt_bias}


def by_mamba(x: Tensor, b: Tensor, c: Tensor, gates: Gates, state: Tensor) -> Sequence[Tensor]:
    if x.shape[1] > 1:
        results: Sequence[Tensor] = peer(
            "mamba_ssm.ops.triton.ssd_combined"
        ).mamba_chunk_scan_combined(
            *(x, gates.dt, gates.a, b, c, MAMBA_CHUNK, gates.d),
            dt_bias=gates.dt_bias,
            initial_states=state,
            dt_softplus=True,
            return_final_states=True,
        )
        return results
    x, dt = x[:, 0], gates.dt[:, 0, :, None]
    step = peer("mamba_ssm.ops.triton.selective_state_update").selective_state_update
    out = step(
        *(state, x, dt.expand_as(x), gates.a[:, None, None].expand_as(state[0]), b[:, 0], c[:, 0]),
        D=gates.d[:, None].expand_as(x[0]),
        dt_bias=gates.dt_bias[:, None].expand_as(x[0]),
        dt_softplus=True,
    )
    return [out]


def draw_core(job: Job) -> Round:
    b, c = (job.activations(job.groups, job.key_dim) for _ in range(2))
    x, out = (job.activations(job.heads, job.value_dim) for _ in range(2))
    gates, pool = Gates(job), Pool(job)
    packed = [tensor.flatten(0, 1) for tensor in (x, gates.dt, b, c)]
    ours = pool.bind(samebits.mamba2, [*packed[:2], gates.a, *packed[2:]], out, **gates.keywords)
    state = pool.settle(ours)
    calls: dict[str, Call] = {OURS: ours}
    if peer("mamba_ssm"):
        calls["mamba"] = partial(by_mamba, x, b, c, gates, state)
    return Round(calls, size_of(*packed, state), size_of(out, state))


def draw_layer(job: Job) -> Round:
    conv, gates, pool = Conv(job, has_bias=True), Gates(job), Pool(job)
    z, out = job.activations(job.values), job.activations(job.values)
    weight = halves(job.values)
    packed = [tensor.flatten(0, 1) for tensor in (conv.x, z, gates.dt)]
    inputs = [*packed, gates.a, conv.weight, weight, conv.window]
    ours = pool.bind(samebits.mamba2_layer, inputs, out, conv_bias=conv.bias, **gates.keywords)
    state = pool.state.clone()

    def stages() -> list[Tensor]:
        x, b, c = torch.split(conv.by_fla(), [job.values, job.keys, job.keys], -1)
        b, c = (torch.unflatten(part, -1, (job.groups, -1)) for part in (b, c))
        core, *final = by_mamba(torch.unflatten(x, -1, (job.heads, -1)), b, c, gates, state)
        norm = peer("mamba_ssm.ops.triton.layernorm_gated").rmsnorm_fn
        size = job.values // job.groups
        return [norm(core.view_as(z), weight, None, z, 1e-5, size, norm_before_gate=False), *final]

    calls: dict[str, Call] = {OURS: ours}
    if conv.fla and peer("mamba_ssm"):
        calls["mamba with FLA's conv"] = stages
    return Round(calls, size_of(*packed, state), size_of(out, state))


def contests() -> Iterator[Contest]:
    job = partial(Job, heads=128, groups=8, value_dim=64)
    decodes = [job(rows, 1, logs=logs) for logs in (False, True) for rows in (1, 8, 64, 256)]
    for core in (*decodes, job(1, 2048), job(1, 8192), job(8, 1024)):
        yield Contest("mamba2", core.name, partial(draw_core, core))
    for layer in (job(1, 1), job(64, 1), job(1, 2048), job(1, 10240)):
        yield Contest("mamba2_layer", layer.name, partial(draw_layer, layer))

"""Gated DeltaNet at the sizes of Qwen3.5-35B, beside flash-linear-attention."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import samebits
import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from .contest import OURS, Call, Contest, Round, halves, peer, size_of
from .recurrent import Conv, Job, Pool


class Gates:
    def __init__(self, job: Job) -> None:
        self.a, self.b = job.activations(job.heads), job.activations(job.heads)
        self.a_log = torch.empty(job.heads).uniform_(0.001, 16).log()
        self.dt_bias = job.step_biases()
        self.are_raw = True

    def prepare(self) -> None:
        self.a = -self.a_log.exp() * softplus(self.a + self.dt_bias)
        self.b = self.b.float().sigmoid()
        self.are_raw = False

    def keywords(self) -> dict[str, Any]:
        return (
            {"a_log": self.a_log, "dt_bias": self.dt_bias} if self.are_raw else {"l2_norm": False}
        )


def by_fla(q: Tensor, k: Tensor, v: Tensor, gates: Gates, state: Tensor) -> Sequence[Tensor]:
    fla = peer("fla.ops.gated_delta_rule")
    rule = fla.chunk_gated_delta_rule if q.shape[1] > 1 else fla.fused_recurrent_gated_delta_rule
    fused = ("use_qk_l2norm_in_kernel", "use_gate_in_kernel", "use_beta_sigmoid_in_kernel")
    raw = dict.fromkeys(fused, True) | {"A_log": gates.a_log, "dt_bias": gates.dt_bias}
    results: Sequence[Tensor] = rule(
        *(q, k, v),
        g=gates.a,
        beta=gates.b,
        initial_state=state,
        output_final_state=True,
        state_v_first=True,
        **(raw if gates.are_raw else {}),
    )
    return results


def draw_core(job: Job) -> Round:
    q, k = (job.activations(job.groups, job.key_dim) for _ in range(2))
    v, out = (job.activations(job.heads, job.value_dim) for _ in range(2))
    gates, pool = Gates(job), Pool(job)
    if job.tokens > 1:
        q, k = normalize(q, dim=-1), normalize(k, dim=-1)
        gates.prepare()
    packed = [tensor.flatten(0, 1) for tensor in (q, k, v, gates.a, gates.b)]
    ours = pool.bind(samebits.gdn, packed, out, **gates.keywords())
    state = pool.settle(ours)
    calls: dict[str, Call] = {OURS: ours}
    if peer("fla"):
        calls["FLA"] = partial(by_fla, q, k, v, gates, state)
    return Round(calls, size_of(*packed, state), size_of(out, state))


def draw_layer(job: Job) -> Round:
    conv, gates, pool = Conv(job, has_bias=False), Gates(job), Pool(job)
    z, out = job.activations(job.values), job.activations(job.values)
    weight = halves(job.value_dim)
    packed = [tensor.flatten(0, 1) for tensor in (conv.x, z, gates.a, gates.b)]
    inputs = [*packed, conv.weight, weight, conv.window]
    ours = pool.bind(samebits.gdn_layer, inputs, out, **gates.keywords())
    state = pool.state.clone()

    def stages() -> list[Tensor]:
        q, k, v = torch.split(conv.by_fla(), [job.keys, job.keys, job.values], -1)
        q, k = (torch.unflatten(part, -1, (job.groups, -1)) for part in (q, k))
        core, final = by_fla(q, k, torch.unflatten(v, -1, (job.heads, -1)), gates, state)
        norm = peer("fla.modules.norm.fused_norm_gate").rms_norm_gated
        return [norm(core, z.view_as(core), weight, None), final]

    calls: dict[str, Call] = {OURS: ours, "FLA": stages} if conv.fla else {OURS: ours}
    return Round(calls, size_of(*packed, state), size_of(out, state))


def contests() -> Iterator[Contest]:
    job = partial(Job, heads=32, groups=16, value_dim=128)
    decodes = [job(rows, 1, logs=logs) for logs in (False, True) for rows in (1, 8, 64, 256)]
    for core in (*decodes, job(1, 2048), job(1, 8192), job(1, 32768), job(8, 1024)):
        yield Contest("gdn", core.name, partial(draw_core, core))
    for layer in (job(1, 1), job(64, 1), job(1, 2048), job(1, 10240)):
        yield Contest("gdn_layer", layer.name, partial(draw_layer, layer))

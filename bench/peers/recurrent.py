"""What the contests of GDN and Mamba2 share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import samebits
import torch
from torch import Tensor

from .contest import Call, batch_of, halves, peer

CONV_WIDTH = 4
LOG_CYCLE = 9


@dataclass(frozen=True)
class Job:
    """Rows of one length, on a model's layer."""

    rows: int
    tokens: int
    heads: int
    groups: int
    value_dim: int
    key_dim: int = 128
    logs: bool = False

    @property
    def name(self) -> str:
        return f"{self.rows}x{self.tokens}" + (" with a log" if self.logs else "")

    @property
    def keys(self) -> int:
        return self.groups * self.key_dim

    @property
    def values(self) -> int:
        return self.heads * self.value_dim

    def activations(self, *shape: int) -> Tensor:
        return halves(self.rows, self.tokens, *shape)

    def step_biases(self) -> Tensor:
        """They make steps log-uniform from 0.001 to 0.1."""
        steps = torch.empty(self.heads).uniform_(math.log(0.001), math.log(0.1)).exp()
        return steps.expm1().log()


class Pool:
    """Our states, and the batch that names them."""

    def __init__(self, job: Job) -> None:
        self.state = torch.randn(job.rows, job.heads, job.value_dim, job.key_dim)
        self.offsets, self.slots = batch_of([job.tokens] * job.rows)
        self.log: Tensor | None = None
        if job.logs:
            words = samebits.log_words(job.heads, job.groups, job.value_dim, job.key_dim)
            self.log = torch.zeros(job.rows, words, dtype=torch.int32)
        self.options = {
            "log": self.log,
            "numerics": "recurrent" if job.logs else "chunked",
            "longest_row": job.tokens,
        }

    def bind(
        self, operator: Callable[..., None], inputs: list[Tensor], out: Tensor, **keywords: Any
    ) -> Call:
        """`inputs` are the operator's arguments before its state."""
        arguments = (*inputs, self.state, self.offsets, self.slots, out.flatten(0, 1))

        def call() -> list[Tensor]:
            operator(*arguments, **keywords, **self.options)
            return [out]

        return call

    def settle(self, step: Call) -> Tensor:
        """Spreads the rows over their logs' cycle, and returns a copy of their current states."""
        if self.log is None:
            return self.state.clone()
        for turn in range(LOG_CYCLE):
            step()
            samebits.flush(self.slots[turn::LOG_CYCLE], self.state, self.log)
        current = self.state.clone()
        samebits.flush(self.slots, current, self.log.clone())
        return current


class Conv:
    """A layer's input, and the conv in front of it."""

    def __init__(self, job: Job, has_bias: bool) -> None:
        channels = 2 * job.keys + job.values
        self.x = job.activations(channels)
        self.weight = halves(channels, CONV_WIDTH) / 2
        self.bias = halves(channels) if has_bias else None
        # FLA's window has a column more, which it never uses.
        self.cache = halves(job.rows, channels, CONV_WIDTH)
        self.window = self.cache[..., 1:].contiguous()
        self.fla = peer("fla.modules.causal_conv1d.ops")

    def by_fla(self) -> Tensor:
        options = {"weight": self.weight, "bias": self.bias, "activation": "silu"}
        if self.x.shape[1] == 1:
            results = self.fla.causal_conv1d_update(self.x, self.cache, **options)
        else:
            results = self.fla.causal_conv1d(
                self.x, initial_state=self.cache, output_final_state=True, **options
            )
        return cast(Tensor, results[0])

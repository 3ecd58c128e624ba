"""What is timed: one job, done by samebits and by each peer that is installed."""

import sys
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

OURS = "samebits"

# The output comes first. Whatever else a call allocates and writes follows, to be kept alive.
Call = Callable[[], Sequence[Tensor]]


@dataclass
class Round:
    """Each entrant's call on one set of inputs. No two calls share a state."""

    calls: dict[str, Call]
    read: int
    written: int = 0
    # What of an output must agree, and the relative L2 distance at which it still does.
    answer: Callable[[Tensor], Tensor] = torch.flatten
    tolerance: float = 0.02


@dataclass
class Contest:
    """Named as in `samebits bench`."""

    operator: str
    name: str
    draw: Callable[[], Round]


def peer(module: str) -> Any:
    """The module, or None if its package is not installed."""
    package = module.partition(".")[0]
    if package not in sys.modules:
        spec = find_spec(package)
        if spec is None:
            return None
        if package == "mamba_ssm":
            # Its __init__ needs compiled extensions, which its Triton kernels do not.
            sys.modules[package] = types.ModuleType(package)
            sys.modules[package].__path__ = list(spec.submodule_search_locations or ())
    return import_module(module)


def halves(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.bfloat16)


def size_of(*tensors: Tensor) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def batch_of(lengths: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Offsets and slots."""
    offsets = torch.tensor([0, *accumulate(lengths)], dtype=torch.int32)
    return offsets, torch.arange(len(lengths), dtype=torch.int32)

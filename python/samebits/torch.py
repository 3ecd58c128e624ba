"""Importing this registers every operator as `torch.ops.samebits.NAME`."""

import inspect
from typing import Any

import torch

from . import _core, operators
from ._binding import kind_of, native

_LIBRARY = torch.library.Library("samebits", "DEF")  # type: ignore[no-untyped-call]


def _declaration(index: int, parameter: inspect.Parameter) -> str:
    annotation: str = parameter.annotation
    types = {_core.Kind.Input: "Tensor", _core.Kind.Output: f"Tensor(a{index}!)"}
    type_name = types.get(kind_of(parameter), annotation.removesuffix(" | None"))
    optional = "?" if annotation.endswith(" | None") else ""
    default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
    return f"{type_name}{optional} {parameter.name}{default}"


def _fake(*args: Any, **keywords: Any) -> None:
    """Every result is written in place."""


def _register(name: str, declared: Any) -> None:
    # Functionalization takes no keyword-only tensors, and torch owns the stream and the memory.
    parameters = [
        parameter.replace(kind=parameter.POSITIONAL_OR_KEYWORD)
        for parameter in inspect.signature(declared).parameters.values()
        if kind_of(parameter) not in (_core.Kind.Stream, _core.Kind.Workspace)
    ]
    declarations = ", ".join(_declaration(*numbered) for numbered in enumerate(parameters))
    _LIBRARY.define(f"{name}({declarations}) -> ()")  # type: ignore[no-untyped-call]
    for backend in ("CPU", "CUDA"):
        _LIBRARY.impl(name, native(name, parameters), backend)  # type: ignore[no-untyped-call]
    torch.library.register_fake(f"samebits::{name}", _fake, lib=_LIBRARY)


for _name, _declared in vars(operators).items():
    if isinstance(_declared, _core.Operator):
        _register(_name, _declared)

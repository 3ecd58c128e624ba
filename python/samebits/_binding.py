"""Makes a native operator from a function's signature."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from . import _core

HOME = Path(__file__).with_name("_home")
_LIBRARIES = _core.Home(str(HOME))

Declared = TypeVar("Declared", bound=Callable[..., None])


def kind_of(parameter: inspect.Parameter) -> _core.Kind:
    alias = parameter.annotation.removesuffix(" | None")
    return _core.Kind.__members__.get(alias, _core.Kind.Option)


def native(name: str, parameters: list[inspect.Parameter]) -> _core.Operator:
    return _core.Operator(
        _LIBRARIES,
        name,
        [parameter.name for parameter in parameters],
        [kind_of(parameter) for parameter in parameters],
        sum(parameter.default is parameter.empty for parameter in parameters),
        sum(parameter.kind is not parameter.KEYWORD_ONLY for parameter in parameters),
    )


def operator(declared: Declared) -> Declared:
    """No Python runs in a call: passing two dozen arguments on would cost as much as the launch."""
    made: Any = native(declared.__name__, list(inspect.signature(declared).parameters.values()))
    return cast(Declared, functools.update_wrapper(made, declared))

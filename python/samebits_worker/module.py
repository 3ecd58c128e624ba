"""A Python module as a target: its contract, and how its functions are called."""

import contextlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import TorchStreams, View

# The tensors that go by position. All else goes by keyword.
POSITIONAL = {
    "topk_decode": "logits seq_lens out",
    "topk_prefill": "logits row_starts row_ends out",
    "conv1d": "x conv_weight conv_state offsets read_slots out",
    "gdn": "q k v a b state offsets read_slots out",
    "mamba2": "x dt a b c state offsets read_slots out",
    "gated_norm": "x z norm_weight out",
    "gdn_layer": "x z a b conv_weight norm_weight conv_state state offsets read_slots out",
    "mamba2_layer": "x z dt a conv_weight norm_weight conv_state state offsets read_slots out",
    "commit": "snapshot_slots accepted slots",
    "accept": "accepted slots",
    "flush": "slots state log",
    "topk_block_maxima": "logits seq_lens block_maxima",
}
HELPERS = ("commit", "accept", "flush", "topk_block_maxima")
OPERATORS = [name for name in POSITIONAL if name not in HELPERS]
REAL_OPTIONS = {"scale", "dt_min", "dt_max", "epsilon"}
FLAG_OPTIONS = {"silu", "l2_norm", "double_beta", "softplus", "gate_first"}


class ContractError(Exception):
    pass


def one_of(fields: dict[str, Any], name: str, *allowed: str) -> str:
    """Takes the field out. The first allowed value is the default."""
    value = fields.pop(name, allowed[0])
    if value not in allowed:
        raise ContractError(f"CONTRACT: {name} is {value!r}; allowed: {', '.join(allowed)}")
    return str(value)


class Function:
    def __init__(self, name: str, function: Callable[..., Any], is_gathered: bool = False) -> None:
        self.name = name
        self.function = function
        self.is_gathered = is_gathered
        self.positional = POSITIONAL[name].split()
        if is_gathered:
            self.positional = self.positional[:-2]
        self.signature = inspect.signature(function)
        try:
            self.signature.bind_partial(*self.positional)
        except TypeError:
            raise ContractError(f"{name} must take {', '.join(self.positional)}") from None
        self.takes_any = any(p.kind is p.VAR_KEYWORD for p in self.signature.parameters.values())

    def takes(self, keyword: str) -> bool:
        return self.takes_any or keyword in self.signature.parameters

    def __call__(self, tensors: dict[str, Any], options: dict[str, Any]) -> Any:
        """An option that the function lacks is one that it has built in."""
        keywords = {name: value for name, value in options.items() if self.takes(name)}
        for name in tensors.keys() - self.positional:
            if not self.takes(name):
                raise TypeError(f"{self.name} has no parameter {name}, which its contract brings")
            keywords[name] = tensors[name]
        return self.function(*(tensors[name] for name in self.positional), **keywords)


def fitted(result: Any, like: Any, what: str, library: Any) -> Any:
    if tuple(result.shape) != tuple(like.shape):
        raise ValueError(f"{what} has the shape {tuple(result.shape)}, not {tuple(like.shape)}")
    converted = library.empty_like(like)
    converted[...] = result
    return converted


def call_gathered(
    function: Function, tensors: dict[str, Any], options: dict[str, Any], library: Any
) -> None:
    """Does the slots. No shape depends on a value, so that a graph can capture it."""
    where = library.where
    out, offsets, read = tensors.pop("out"), tensors["offsets"], tensors.pop("read_slots")
    write = tensors.pop("write_slots", read)
    pad = options.pop("pad_slot")
    is_active = (read >= 0) & (read != pad)
    has_state = is_active & tensors.pop("has_state", is_active)
    changes = (offsets[1:] > offsets[:-1]) | (write != read)
    writes = is_active & (write >= 0) & (write != pad) & changes
    if not function.takes("is_prefill"):
        tensors.pop("is_prefill", None)

    pools = {name: tensors[name] for name in ("conv_state", "state") if name in tensors}
    for name, pool in pools.items():
        rows = pool[where(is_active, read, 0)]
        is_kept = has_state.reshape(-1, *[1] * (pool.ndim - 1))
        tensors[name] = where(is_kept, rows, library.zeros_like(rows))
    results = function(tensors, options)
    if not isinstance(results, tuple) or len(results) != 1 + len(pools):
        raise TypeError(f"{function.name} must return out, {', '.join(pools)}")

    token = library.ones_like(out[(..., *[0] * (out.ndim - 1))], dtype=library.int32).cumsum(0)
    is_in_a_row = (token <= offsets[-1]).reshape(-1, *[1] * (out.ndim - 1))
    out[...] = where(is_in_a_row, fitted(results[0], out, "out", library), out)
    for (name, pool), final in zip(pools.items(), results[1:], strict=True):
        # Rows that write nothing go to a spare slot.
        extended = library.concatenate([pool, pool[:1]])
        extended[where(writes, write, len(pool))] = fitted(final, tensors[name], name, library)
        pool[...] = extended[:-1]


def import_file(path: Path) -> Any:
    """As if it were run: its neighbours can be imported."""
    sys.path.insert(0, str(path.resolve().parent))
    spec: Any = importlib.util.spec_from_file_location("samebits_target", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Module:
    def __init__(self, path: Path) -> None:
        module = import_file(path)
        fields = getattr(module, "CONTRACT", {})
        if not isinstance(fields, dict):
            raise ContractError("CONTRACT must be a dict")
        fields = dict(fields)
        self.on_gpu = one_of(fields, "device", "cpu", "cuda") == "cuda"
        arrays = one_of(fields, "arrays", *(["torch"] if self.on_gpu else ["numpy", "torch"]))
        self.library: Any = importlib.import_module(arrays)
        self.graphs = TorchStreams() if self.on_gpu else None
        self.contract: dict[str, Any] = {
            "device": "cuda" if self.on_gpu else "cpu",
            "description": fields.pop("description", ""),
            "budget": fields.pop("budget", {}),
            "compiles": fields.pop("compiles", self.on_gpu),
            "negative_strides": arrays == "numpy",
        }
        defined = [name for name in OPERATORS if hasattr(module, name)]
        if not defined:
            raise ContractError(f"it defines none of {', '.join(OPERATORS)}")
        own = {name: fields.pop(name, {}) for name in defined}
        self.functions: dict[str, Function] = {}
        self.contract["operators"] = [
            self.add_operator(name, getattr(module, name), fields | own[name]) for name in defined
        ]
        for name in HELPERS:
            if hasattr(module, name):
                self.functions[name] = Function(name, getattr(module, name))

    def add_operator(self, name: str, body: Any, takes: dict[str, Any]) -> dict[str, Any]:
        is_gathered = one_of(takes, "states", "slots", "gathered") == "gathered"
        is_gathered = is_gathered and "read_slots" in POSITIONAL[name]
        function = self.functions[name] = Function(name, body, is_gathered)
        properties = ["live", *takes.pop("properties", ["accuracy", "frame"])]
        if {"route", "reject"} & set(properties):
            raise ContractError("CONTRACT: only a shared library can promise route or reject")
        if name == "topk_decode":
            takes.setdefault("drafts", function.takes("next_n"))
            takes.setdefault("compression", function.takes("compress_ratio"))
        if is_gathered:
            features = takes.get("features", [])
            if {"snapshots", "commit", "conv_window", "log"} & set(features):
                raise ContractError("CONTRACT: snapshots, conv windows and logs need states: slots")
            takes["features"] = [*features, "reset", "write_slots"]
            takes.setdefault("pad_output", "any")
        return {"name": name, "properties": properties, "takes": takes}

    def call(self, op: str, views: dict[str, View], options: dict[str, Any], stream: int) -> None:
        for name, value in options.items():
            if name not in REAL_OPTIONS and not isinstance(value, str):
                options[name] = bool(value) if name in FLAG_OPTIONS else int(value)
        function = self.functions[op]
        with contextlib.ExitStack() as context:
            if self.library is np:
                # The inputs hold NaN and huge values on purpose.
                context.enter_context(np.errstate(all="ignore"))
                tensors = {name: view.as_numpy() for name, view in views.items()}
            else:
                context.enter_context(self.library.no_grad())
                if self.graphs:
                    context.enter_context(self.graphs.on(stream))
                tensors = {name: view.as_torch(self.on_gpu) for name, view in views.items()}
            if function.is_gathered:
                call_gathered(function, tensors, options, self.library)
                return
            result = function(tensors, options)
            if hasattr(result, "shape") and result is not tensors.get("out", result):
                tensors["out"][...] = fitted(result, tensors["out"], "out", self.library)

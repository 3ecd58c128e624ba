"""Hands a Python target to the harness. Its arguments: the harness's folder, and the target."""

import ctypes as c
import json
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import abi

HOME, PATH = sys.argv[1:]
sys.path.remove(HOME)


def described(error: BaseException) -> str:
    """With its line in the target's own file, since a report holds no traceback."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        f" (line {f.lineno})" for f in frames if Path(f.filename).resolve() == Path(PATH).resolve()
    ]
    return f"{type(error).__name__}{''.join(own[-1:])}: {error}"


def guarded(work: Callable[[], object], report: Any) -> int:
    try:
        work()
    except BaseException as error:
        code, message = abi.THREW, described(error)
        if isinstance(error, NotImplementedError):
            code, message = abi.NOT_IMPLEMENTED, f"not implemented: {error}"
        elif type(error).__name__.endswith("MemoryError"):
            code, message = abi.NOT_IMPLEMENTED, "too little memory for the target"
        report.contents.message = message.encode("ascii", "replace")[:255]
        return code
    return abi.OK


class Bridge:
    def __init__(self) -> None:
        self.table = abi.Table(1, abi.Text(self.contract), abi.Run(self.run))
        self.graphs: dict[int, Any] = {}

    def load(self) -> str:
        from .module import ContractError, Module

        try:
            self.module = Module(Path(PATH))
        except ContractError as error:
            return json.dumps({"invalid": str(error)})
        if self.module.graphs:
            if not self.module.library.cuda.is_available():
                return json.dumps({"unavailable": "no usable GPU: torch finds none"})
            self.add_graphs(self.module.graphs)
        return json.dumps(self.module.contract)

    def contract(self) -> int:
        """The import happens here, where the harness can report its failure."""
        try:
            text = self.load()
        except ModuleNotFoundError as error:
            text = json.dumps({"unavailable": f"{PATH}: {error} in {sys.executable}"})
        except BaseException as error:
            text = json.dumps({"invalid": described(error)})
        self.text = c.create_string_buffer(text.encode())
        return c.addressof(self.text)

    def run(self, given: Any, report: Any) -> int:
        from .arrays import View

        call = given.contents
        views = {
            t.name.decode(): View(
                t.data, (t.code, t.bits), tuple(t.shape[: t.ndim]), tuple(t.strides[: t.ndim])
            )
            for t in call.tensors[: call.tensor_count]
        }
        options = {
            option.name.decode(): option.number if option.text is None else option.text.decode()
            for option in call.options[: call.option_count]
        }
        op = call.op.decode()
        return guarded(lambda: self.module.call(op, views, options, call.stream or 0), report)

    def add_graphs(self, graphs: Any) -> None:
        def end_capture() -> int:
            try:
                graph = graphs.end_capture()
            except RuntimeError:
                return 0
            self.graphs[id(graph)] = graph
            return id(graph)

        self.table.begin_capture = abi.BeginCapture(graphs.begin_capture)
        self.table.end_capture = abi.EndCapture(end_capture)
        self.table.launch_graph = abi.LaunchGraph(
            lambda key, report: guarded(lambda: graphs.launch(self.graphs[key]), report)
        )
        self.table.destroy_graph = abi.DestroyGraph(lambda key: self.graphs.pop(key, None))


sys.argv = [PATH]
# There is a worker on each processor already.
os.environ.setdefault("OMP_NUM_THREADS", "1")
bridge = Bridge()
c.CDLL(os.path.join(HOME, "harness.so")).samebits_serve(c.byref(bridge.table), os.fsencode(PATH))
# Unloading torch takes about a second, which every try of the minimiser would pay.
os._exit(0)

"""A shared library as a target, for an exported script."""

import ctypes as c
import json
from pathlib import Path
from typing import Any

from .abi import OK, Call, Option, Report, Table, Tensor
from .arrays import TorchStreams, View


class HostGraphs:
    def __init__(self, table: Table) -> None:
        self.begin_capture = table.begin_capture
        self.end_capture = table.end_capture
        self.table = table

    def launch(self, graph: int) -> None:
        report = Report()
        if self.table.launch_graph(graph, report) != OK:
            raise RuntimeError(report.message.decode())


class Library:
    def __init__(self, path: Path) -> None:
        entry = c.CDLL(str(path)).samebits_target
        entry.restype = c.POINTER(Table)
        self.table = entry().contents
        self.contract = json.loads(c.string_at(self.table.contract()))
        if "unavailable" in self.contract:
            raise OSError(self.contract["unavailable"])
        self.on_gpu = self.contract["device"] == "cuda"
        self.graphs: Any = TorchStreams() if self.on_gpu else HostGraphs(self.table)
        self.workspace = (0, 0)

    def set_machine(self, profile: str, seed: int) -> None:
        if profiles := self.contract.get("profiles"):
            self.table.set_machine((profile or profiles[0]).encode(), seed)

    def call(self, op: str, views: dict[str, View], options: dict[str, Any], stream: int) -> None:
        device = (2 if self.on_gpu else 1, 0)
        tensors = (Tensor * len(views))()
        for index, (name, view) in enumerate(views.items()):
            sizes = c.c_int64 * len(view.shape)
            layout = (len(view.shape), *view.dtype, 1, sizes(*view.shape), sizes(*view.strides))
            tensors[index] = Tensor(name.encode(), view.address, *device, *layout)
        given = (Option * len(options))()
        for index, (name, value) in enumerate(options.items()):
            content = (value.encode(), 0) if isinstance(value, str) else (None, value)
            given[index] = Option(name.encode(), *content)
        if self.on_gpu:
            self.graphs.stream = self.graphs.torch.cuda.ExternalStream(stream)
        report = Report()
        call = Call(op.encode(), tensors, len(tensors), given, len(given), stream, *self.workspace)
        if self.table.run(call, report) != OK:
            raise RuntimeError(report.message.decode())

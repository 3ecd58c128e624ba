"""The harness's memory as NumPy arrays and torch tensors."""

import contextlib
import importlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

# By DLPack code and bits. Flags are the only unsigned tensors.
BFLOAT16 = (4, 16)
TYPE_STRINGS = {
    (0, 32): "<i4",
    (0, 64): "<i8",
    (1, 8): "|b1",
    (2, 16): "<f2",
    (2, 32): "<f4",
    BFLOAT16: "<i2",
}


class View(NamedTuple):
    address: int
    dtype: tuple[int, int]
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def interface(self) -> dict[str, Any]:
        return {
            "version": 3,
            "data": (self.address, False),
            "typestr": TYPE_STRINGS[self.dtype],
            "shape": self.shape,
            "strides": tuple(stride * self.dtype[1] // 8 for stride in self.strides),
        }

    def as_stored(self) -> Any:
        """Host memory as a NumPy array, with bf16 as its bits."""
        return np.asarray(SimpleNamespace(__array_interface__=self.interface()))

    def as_numpy(self) -> Any:
        if self.dtype != BFLOAT16:
            return self.as_stored()
        return self.as_stored().view(importlib.import_module("ml_dtypes").bfloat16)

    def as_torch(self, on_gpu: bool) -> Any:
        import torch

        if any(stride < 0 for stride in self.strides):
            raise NotImplementedError("torch has no negative strides")
        if on_gpu:
            holder = SimpleNamespace(__cuda_array_interface__=self.interface())
            tensor = torch.as_tensor(holder, device="cuda")
        else:
            tensor = torch.from_numpy(self.as_stored())
        return tensor.view(torch.bfloat16) if self.dtype == BFLOAT16 else tensor


class TorchStreams:
    """Makes the harness's streams current, and captures graphs on the last that was."""

    def __init__(self) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.stream: Any = None

    @contextlib.contextmanager
    def on(self, handle: int) -> Iterator[None]:
        self.stream = self.torch.cuda.ExternalStream(handle)
        with self.torch.cuda.stream(self.stream):
            yield

    def begin_capture(self) -> None:
        self.graph = self.torch.cuda.CUDAGraph()
        self.capture = self.torch.cuda.graph(self.graph, stream=self.stream)
        self.capture.__enter__()

    def end_capture(self) -> Any:
        self.capture.__exit__(None, None, None)
        return self.graph, self.stream

    def launch(self, captured: Any) -> None:
        graph, stream = captured
        with self.torch.cuda.stream(stream):
            graph.replay()

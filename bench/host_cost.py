"""Prints the host's microseconds for a call from Python. docs/python.md has the method."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import samebits
import samebits.torch
import torch

# Few enough that the stream's queue never fills, which would make the host wait.
CALLS = 100
ROUNDS = 41


def microseconds(function: Callable[..., object], *args: Any, **keywords: Any) -> float:
    times = []
    for _ in range(ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            function(*args, **keywords)
        times.append((time.perf_counter() - start) / CALLS * 1e6)
    return statistics.median(times)


def floats(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.rand(shape, dtype=dtype)


def ints(*values: int) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32)


def decode_calls() -> dict[str, tuple[tuple[Any, ...], dict[str, Any]]]:
    """One row, at the sizes of Qwen3.5-35B."""
    batch = (ints(0, 1), ints(0))
    state, window = floats(1, 32, 128, 128, dtype=torch.float32), floats(1, 8192, 3)
    keys, values, out = floats(1, 16, 128), floats(1, 32, 128), floats(1, 32, 128)
    x, z, taps = floats(1, 8192), floats(1, 4096), floats(8192, 4)
    gate, head = floats(1, 32), -floats(32)
    logits, indices = floats(1, 32768), torch.empty(1, 2048, dtype=torch.int32)
    rule = {"a_log": head, "dt_bias": head}
    pools = (window, state, *batch, out.flatten(1))
    return {
        "topk_decode": ((logits, ints(32768), indices), {}),
        "topk_prefill": ((logits, ints(0), ints(32768), indices), {}),
        "conv1d": ((x, taps, window, *batch, floats(1, 8192)), {}),
        "gdn": ((keys, keys, values, gate, gate, state, *batch, out), rule),
        "mamba2": ((values, gate, head, keys, keys, state, *batch, out), {"d": head}),
        "gated_norm": ((values, values, floats(128), out), {}),
        "gdn_layer": ((x, z, gate, gate, taps, floats(128), *pools), rule),
        "mamba2_layer": ((x, z, gate, head, taps, floats(4096), *pools), {"d": head}),
    }


def main() -> None:
    with torch.device("cuda"):
        calls, one = decode_calls(), floats(1)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print(f"{'operator':<14}{'samebits':>10}{'torch.ops':>11}")
    for name, (args, keywords) in calls.items():
        direct = microseconds(getattr(samebits, name), *args, **keywords)
        through = microseconds(getattr(torch.ops.samebits, name).default, *args, **keywords)
        print(f"{name:<14}{direct:>10.1f}{through:>11.1f}")
    print(f"{'Tensor.neg_':<14}{microseconds(one.neg_):>10.1f}")


if __name__ == "__main__":
    main()

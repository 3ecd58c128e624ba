"""Makes the calls in calls.jsonl, and checks what evidence.json says must hold of their results."""

import faulthandler
import importlib
import itertools
import json
import subprocess
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import BFLOAT16, View

HERE = Path(__file__).resolve().parent
STARTED = "-- the target is loaded --"
VERDICT = "-- verdict: "
# A race may need several.
ROUNDS = 10


class Buffer:
    """Bands of bytes, a pitch apart, with a copy on the host if they are on a GPU."""

    def __init__(self, bands: int, pitch: int, size: int, torch: Any) -> None:
        self.bands = [slice(band * pitch, band * pitch + size) for band in range(bands)]
        padded = np.empty(self.bands[-1].stop + 256, np.uint8)
        self.host = padded[-padded.ctypes.data % 256 :]
        self.torch = torch
        self.device = torch and torch.empty(len(self.host), dtype=torch.uint8, device="cuda")
        self.address = self.device.data_ptr() if torch else self.host.ctypes.data

    def write(self, content: Any) -> None:
        for band, part in zip(self.bands, np.split(content, len(self.bands)), strict=True):
            self.host[band] = part
            if self.torch:
                self.device[band] = self.torch.from_numpy(part)

    def fetch(self) -> Any:
        for band in self.bands if self.torch else []:
            self.host[band] = self.device[band].cpu().numpy()
        return self.host


def view_of(tensor: dict[str, Any], start: int) -> View:
    layout = (tuple(tensor[field]) for field in ("dtype", "shape", "strides"))
    return View(start + tensor["offset"], *layout)


class Replay:
    def __init__(self, target: Any) -> None:
        self.target = target
        self.torch: Any = target.on_gpu and importlib.import_module("torch")
        self.streams = [self.torch.cuda.Stream() for _ in range(2)] if self.torch else []
        self.buffers: dict[int, Buffer] = {}
        self.captured: list[dict[str, Any]] = []
        self.graph: Any = None

    def wait(self) -> None:
        if self.torch:
            self.torch.cuda.synchronize()

    def load(self, events: list[dict[str, Any]]) -> None:
        for entry in (entry for event in events for entry in event.get("memory", [])):
            content = np.fromfile(HERE / "data" / entry["file"], np.uint8)
            if entry["buffer"] not in self.buffers:
                shape = (entry["bands"], entry["pitch"], len(content) // entry["bands"])
                self.buffers[entry["buffer"]] = Buffer(*shape, self.torch)
            self.buffers[entry["buffer"]].write(content)
        self.wait()

    def call(self, event: dict[str, Any]) -> None:
        views = {
            name: view_of(tensor, self.buffers[tensor["buffer"]].address)
            for name, tensor in event["tensors"].items()
        }
        if space := event.get("workspace"):
            start = self.buffers[space["buffer"]].address
            self.target.workspace = (start + space["offset"], space["bytes"])
        stream = self.streams[event["stream"]].cuda_stream if self.torch else 0
        self.target.call(event["op"], views, dict(event.get("options", {})), stream)

    def run(self, events: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Returns the calls that ran."""
        calls = []
        for event in events:
            if event["do"] == "machine" and hasattr(self.target, "set_machine"):
                self.target.set_machine(event["profile"], event["seed"])
            elif event["do"] == "call":
                self.call(event)
                calls.append(event)
            elif event["do"] == "begin_capture":
                self.target.graphs.begin_capture()
            elif event["do"] == "end_capture":
                self.graph, self.captured = self.target.graphs.end_capture(), calls
            elif event["do"] == "launch":
                self.target.graphs.launch(self.graph)
                calls += self.captured
        self.wait()
        return calls

    def byte_at(self, place: dict[str, int]) -> Any:
        return self.buffers[place["buffer"]].fetch()[place["offset"] :][:1].astype(np.float64)

    def values_in(self, region: dict[str, Any], calls: list[dict[str, Any]]) -> Any:
        if not region["tensor"]:
            return self.byte_at(region["out"])
        tensors = next(
            call["tensors"]
            for call in calls
            if region["out"].items() <= call["tensors"].get("out", {}).items()
        )
        tensor = tensors[region["tensor"]]
        view = view_of(tensor, self.buffers[tensor["buffer"]].fetch().ctypes.data)
        values = view.as_stored()
        if region["is_swapped"]:
            values = values.swapaxes(-1, -2)
        values = values[tuple(slice(*side) for side in region["box"])].flatten()
        if view.dtype == BFLOAT16:
            values = (values.astype(np.int32) << 16).view(np.float32)
        if region["is_unordered"]:
            values = np.sort(values.view(np.uint32)).view(np.int32)
        return values.astype(np.float64)


def difference(actual: Any, expected: Any) -> str | None:
    differs = actual.view(np.int64) != expected.view(np.int64)
    differs &= ~(np.isnan(actual) & np.isnan(expected))
    if not differs.any():
        return None
    first = differs.argmax()
    return (
        f"{differs.sum()} of {len(actual)} elements differ; "
        f"element {first} is {actual[first]}, and should be {expected[first]}"
    )


def top_k_flaw(indices: Any, scores: Any) -> str | None:
    count = min(len(indices), len(scores))
    chosen = indices[:count].astype(np.int64)
    if (indices[count:] != -1).any() or not np.isin(chosen, np.arange(len(scores))).all():
        return "an index is out of range, or the padding is not -1"
    if len(set(chosen)) < count:
        return "an index is repeated"
    is_best = np.array_equal(np.sort(scores[chosen]), np.sort(scores)[len(scores) - count :])
    return None if is_best else "a higher score is left out"


def breach_of(evidence: dict[str, Any], seen: dict[str, Any]) -> str | None:
    actual = seen["actual"]
    if "other" in seen:
        return difference(actual, seen["other"])
    expected = np.fromfile(HERE / "data" / evidence["file"])
    if evidence["must"] == "equals":
        return difference(actual, expected)
    if evidence["must"] == "top_k":
        return top_k_flaw(actual, expected)
    error, budget = np.linalg.norm(actual - expected), evidence["budget"]
    return None if error <= budget else f"the L2 error is {error:.3g}; the budget is {budget:.3g}"


def play_round(replay: Replay, evidence: dict[str, Any], timeout: float) -> str | None:
    events = map(json.loads, (HERE / "calls.jsonl").read_text().splitlines())
    seen = {}
    for episode, group in itertools.groupby(events, lambda event: event["episode"]):
        steps = list(group)
        replay.load(steps)
        sides = [s for s in ("actual", "other") if evidence.get(s, {}).get("episode") == episode]
        if sides and evidence["must"] == "unchanged":
            seen["other"] = replay.byte_at(evidence["actual"]["out"])
        faulthandler.dump_traceback_later(timeout, exit=True)
        try:
            calls = replay.run(steps)
        except Exception:
            if evidence:
                raise
            return traceback.format_exc()
        finally:
            faulthandler.cancel_dump_traceback_later()
        seen |= {side: replay.values_in(evidence[side], calls) for side in sides}
    return breach_of(evidence, seen) if evidence else None


def play(load: Callable[[Path], Any], finding: dict[str, Any], evidence: dict[str, Any]) -> None:
    replay = Replay(load(HERE / finding["target"]))
    print(STARTED, flush=True)
    timeout = finding["compile_timeout" if replay.target.contract.get("compiles") else "timeout"]
    with np.errstate(all="ignore"):
        breaches = filter(None, (play_round(replay, evidence, timeout) for _ in range(ROUNDS)))
        print(VERDICT + json.dumps(next(breaches, None)), flush=True)


def main(load: Callable[[Path], Any]) -> None:
    finding = json.loads((HERE / "finding.json").read_text())
    has_evidence = (HERE / "evidence.json").exists()
    if sys.argv[1:] == ["--in-this-process"]:
        play(
            load, finding, json.loads((HERE / "evidence.json").read_text()) if has_evidence else {}
        )
        return
    # The fault may be a crash or a hang, which only another process can report.
    command = [sys.executable, "-B", __file__, "--in-this-process"]
    child = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    _, found, verdict = child.stdout.rpartition(VERDICT)
    if found:
        breach = json.loads(verdict.splitlines()[0])
    elif STARTED in child.stdout and not has_evidence:
        breach = f"the calls hung, or ended the process with {child.returncode}\n{child.stderr}"
    else:
        print(f"COULD NOT RUN\n{child.stderr}")
        sys.exit(2)
    print(f"REPRODUCED: {finding['says']}\n{breach}" if breach else "NOT REPRODUCED")
    sys.exit(1 if breach else 0)

"""Draws results against the fastest peer: python bench/plot.py bench/results/CARD OUT.svg"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib import rcParams
from matplotlib.figure import Figure


@dataclass
class Point:
    label: str
    ours: float
    floor: float
    peer: float


def read(path: Path) -> Any:
    return json.loads(path.read_text())


def fastest_peers(folder: Path, device: str) -> dict[tuple[str, str], float]:
    """Over those of `bench.peers` on this card, and the recorded ones if it is their kind."""
    times = []
    recorded = read(Path(__file__).with_name("baselines.json"))
    if device.startswith(recorded["device"]):
        times += [(point, point["fastest"]) for point in recorded["points"]]
    if (folder / "peers.json").exists():
        for timing in read(folder / "peers.json")["timings"]:
            times += [(timing, time) for time in timing["peers_us"].values()]
    fastest: dict[tuple[str, str], float] = {}
    for point, time in sorted(times, key=lambda pair: pair[1]):
        fastest.setdefault((point["operator"], point["name"]), time)
    return fastest


def draw(device: str, panels: dict[str, list[Point]]) -> Figure:
    rows = max(map(len, panels.values()))
    figure = Figure(figsize=(5.5 * len(panels), 1.4 + 0.22 * rows), layout="constrained")
    for index, (title, points) in enumerate(panels.items()):
        axes = figure.add_subplot(1, len(panels), index + 1, title=title, xscale="log")
        labels = [f"{point.label}: {point.ours:.1f} µs" for point in points]
        axes.barh(labels, [it.peer / it.ours - 1 for it in points], 0.6, 1, label="samebits")
        axes.plot([it.peer / it.floor for it in points], labels, "k|", label="memory floor")
        axes.set_xticks([0.5, 1, 2, 4, 8], ["0.5", "1", "2", "4", "8"])
        axes.minorticks_off()
        axes.set_ylim(len(points) - 0.5, -0.5)
        axes.tick_params("y", labelsize=8)
        axes.grid(axis="x", alpha=0.4)
    figure.supxlabel(f"Times as fast as the fastest peer, on an {device}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def main(folder: Path, out: Path) -> None:
    report = read(folder / "bench.json")
    device = report["passes"][0]["description"].partition(" (")[0]
    peers = fastest_peers(folder, device)
    panels: dict[str, list[Point]] = {}
    for timing in report["timings"]:
        operator, name = key = timing["operator"], timing["name"]
        if key in peers:
            is_topk = operator.startswith("topk")
            point = Point(
                name if is_topk else " ".join(key), timing["us"], timing["floor_us"], peers[key]
            )
            panels.setdefault("Top-K" if is_topk else "GDN and Mamba2", []).append(point)
    if not panels:
        sys.exit(f"{folder} has no case with a peer's time")
    # Text stays text, and the same results give the same file.
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "samebits"})
    draw(device, panels).savefig(out, metadata={"Date": None})


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))

import argparse
import json
import sys
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import torch

from . import gdn, mamba2, topk
from .contest import OURS, Contest
from .judge import disagreements
from .timer import microseconds, schedule

PACKAGES = ("samebits", "torch", "triton", "fla-core", "mamba_ssm", "flashinfer-python")


def hold(contest: Contest) -> dict[str, Any]:
    rounds = schedule(contest)
    wrong = disagreements(rounds[0])
    times = {
        name: round(microseconds([turn.calls[name] for turn in rounds]), 2)
        for name in rounds[0].calls
        if name not in wrong
    }
    ours = times.pop(OURS)
    notes = [f"{name} {time:.1f} ({time / ours:.2f}x)" for name, time in times.items()]
    notes += [f"{name} DISAGREES by {distance:.2g}" for name, distance in wrong.items()]
    print(f"{contest.operator:<14}{contest.name:<22}{ours:>8.1f}  {', '.join(notes)}", flush=True)
    timing = {"operator": contest.operator, "name": contest.name, "us": ours, "peers_us": times}
    return timing | {"disagree": list(wrong)}


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.peers", description="Times us beside peers.")
    contests = [*topk.contests(), *gdn.contests(), *mamba2.contests()]
    operators = list(dict.fromkeys(contest.operator for contest in contests))
    parser.add_argument("--op", nargs="+", choices=operators, default=operators)
    parser.add_argument("--json", type=Path, help="rewritten after each case")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(3, "torch finds no GPU\n")

    versions = {it.name: it.version for it in distributions() if it.name in PACKAGES}
    report: dict[str, Any] = {"device": torch.cuda.get_device_name(), "versions": versions}
    print(report["device"], *(f"{name} {it}" for name, it in versions.items()), sep=", ")
    print(f"{'operator':<14}{'case':<22}{OURS:>8}  peers, in microseconds a call")
    timings = report["timings"] = []
    torch.manual_seed(0)
    with torch.device("cuda"), torch.no_grad():
        for contest in contests:
            if contest.operator not in options.op:
                continue
            timings.append(hold(contest))
            if options.json:
                options.json.write_text(json.dumps(report, indent=2) + "\n")
    return int(any(timing["disagree"] for timing in timings))


sys.exit(main())

"""GPU time on cold inputs, as `samebits bench` takes it."""

import statistics
from collections.abc import Sequence

import torch

from .contest import Call, Contest, Round

FEWEST_CALLS = 20
MOST_CALLS = 256
REPLAYS = 15
EVICTION_BYTES = 256 << 20
ENOUGH_BYTES = 1 << 30


def schedule(contest: Contest) -> list[Round]:
    """The round of each call in a graph. Rounds take turns once they push each other out of L2."""
    first = contest.draw()
    calls = EVICTION_BYTES // first.written if first.written else 0
    calls = min(max(calls, FEWEST_CALLS), MOST_CALLS)
    count = min(max(ENOUGH_BYTES // first.read, 2), calls)
    rounds = [first, *(contest.draw() for _ in range(count - 1))]
    return [rounds[turn % count] for turn in range(calls)]


def microseconds(calls: Sequence[Call]) -> float:
    calls[0]()  # Compiling and tuning cannot be captured.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        # Were results freed, each call would overwrite the last one's while they are still in L2.
        results = [call() for call in calls]
    evictor = torch.zeros(EVICTION_BYTES // 4)
    start, stop = (torch.Event(enable_timing=True) for _ in range(2))
    times = []
    for _ in range(REPLAYS):
        evictor.sum()
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) * 1000 / len(results))
    return statistics.median(times)

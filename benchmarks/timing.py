"""Two ways of doing a job, timed in turn, since a machine's speed drifts."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Race(NamedTuple):
    """The median CPU seconds of the first way, the median ratio of that to the second's, and both answers."""

    seconds: float
    ratio: float
    first: Any
    second: Any


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    answer = work()
    return time.process_time() - start, answer


def race(first: Callable[[], Any], second: Callable[[], Any], rounds: int) -> Race:
    """The first is run once beforehand, to compile it."""
    first()
    runs = [(timed(first), timed(second)) for _ in range(rounds)]
    seconds, ratios = [ours[0] for ours, _ in runs], [ours[0] / theirs[0] for ours, theirs in runs]
    return Race(statistics.median(seconds), statistics.median(ratios), runs[-1][0][1], runs[-1][1][1])

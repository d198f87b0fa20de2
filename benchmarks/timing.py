"""Times calls and whole processes. Rivals take turns, since a machine's speed drifts."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

# A child's peak memory starts at its parent's, so the parent must be small.
LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(status, time.perf_counter() - start, usage.ru_maxrss)
"""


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


def process(arguments: list[object], cache: Path | None = None) -> tuple[float, float]:
    """Python's wall seconds with these arguments, and the peak MiB of its largest process."""
    environment = os.environ | ({"DEDUCTIVE_CACHE_DIR": str(cache)} if cache else {})
    command = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    status, seconds, peak = map(float, subprocess.check_output(command, env=environment).split())
    if status:
        raise RuntimeError(f"python {' '.join(map(str, arguments))} failed")
    return seconds, peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)

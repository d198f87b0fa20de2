"""Whole processes: the command's time on one sentence, its memory on long ones, and a new system's first run."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Result

ROUNDS = 7
FIRST_RUNS = {
    "Eisner, dense": "import numpy; from examples.eisner import *; run(Solver(eisner), numpy.zeros((3, 3)))",
    "HMM, dense": "from examples.hmm_tagging import *; t, s = train(TAGGED); "
    "Solver(hmm, t, labels=s).run(**inputs(['a']))",
    "CCG, agenda": "from examples.ccg import *; run(make_solver(), ['Alice', 'slept'])",
    "LCFRS, agenda": "from examples.lcfrs import *; run(make_solver(), sentence(0))",
}


def _process(arguments: list[object], cache: Path) -> tuple[float, float]:
    """Wall seconds and peak MiB."""
    environment = os.environ | {"DEDUCTIVE_CACHE_DIR": str(cache), "NUMBA_CACHE_DIR": str(cache)}
    start, silent = time.perf_counter(), subprocess.DEVNULL
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=environment, stdout=silent, stderr=silent
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"python {' '.join(map(str, arguments))} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def measure_command(workload: Path, scratch: Path) -> Iterator[Result]:
    sentence, cache = scratch / "one.txt", scratch / "cache"
    lines = (workload / "usual.txt").read_text("utf-8").splitlines()
    sentence.write_text(sorted(lines, key=len)[len(lines) // 2], "utf-8")
    parse: list[object] = ["-m", "deductive", "parse", "-g", workload / "markov.gr"]
    for strategy in ("topk:5", "exhaustive"):
        command = [*parse, "--strategy", strategy, sentence]
        first, _ = _process(command, cache / strategy)
        pairs = [
            (_process(command, cache / strategy)[0], _process(["-c", "import numba"], cache)[0]) for _ in range(ROUNDS)
        ]
        warm, numba = (statistics.median(times) for times in zip(*pairs, strict=True))
        for name, seconds, most in (("first run ever", first, 40), ("warm", warm, 3)):
            what, ratio = f"One sentence, {strategy}, markov, {name}", seconds / numba
            yield Result(what, f"{seconds:.2f} s", f"{ratio:.1f}x import numba", f"≤ {most}x", ratio <= most)
    bundled: list[object] = ["-m", "deductive", "parse", sentence]
    first, _ = _process(bundled, cache / "bundled")
    pairs = [
        (_process(bundled, cache / "bundled")[0], _process(["-c", "import numba"], cache)[0]) for _ in range(ROUNDS)
    ]
    warm, numba = (statistics.median(times) for times in zip(*pairs, strict=True))
    yield Result(
        "One sentence, bundled model, first run ever", f"{first:.2f} s", f"{first / numba:.1f}x import numba", "", True
    )
    yield Result(
        "One sentence, bundled model, warm",
        f"{warm:.2f} s",
        f"{warm / numba:.1f}x import numba",
        "≤ 4x",
        warm <= 4 * numba,
    )
    _, peak = _process([*parse, workload / "long.txt"], cache / "exhaustive")
    yield Result("Peak memory, markov, long, all cores", f"{peak:.0f} MiB", "", "< 1 GiB", peak < 1024)


def measure_compiling(scratch: Path) -> Iterator[Result]:
    """Each with an empty cache, and less what the same run takes with a full one."""
    for name, program in FIRST_RUNS.items():
        first, again = (_process(["-c", program], scratch / name)[0] for _ in range(2))
        ratio = (first - again) / statistics.median(_process(["-c", "import numba"], scratch)[0] for _ in range(ROUNDS))
        yield Result(
            f"First compilation: {name}", f"{first - again:.1f} s", f"{ratio:.0f}x import numba", "≤ 30x", ratio <= 30
        )

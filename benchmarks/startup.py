"""Whole processes: the command's time on one sentence, its memory on long ones, and a new system's first run."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Result
from benchmarks.timing import process

ROUNDS = 7
FIRST_RUNS = {
    "Eisner, dense": "import numpy; from examples.eisner import *; run(Solver(eisner), numpy.zeros((3, 3)))",
    "HMM, dense": "from examples.hmm_tagging import *; t, s = train(TAGGED); "
    "Solver(hmm, t, labels=s).run(**inputs(['a']))",
    "CCG, agenda": "from examples.ccg import *; run(make_solver(), ['Alice', 'slept'])",
    "LCFRS, agenda": "from examples.lcfrs import *; run(make_solver(), sentence(0))",
}


def measure_command(workload: Path, scratch: Path) -> Iterator[Result]:
    sentence, cache = scratch / "one.txt", scratch / "cache"
    lines = (workload / "usual.txt").read_text("utf-8").splitlines()
    sentence.write_text(sorted(lines, key=len)[len(lines) // 2], "utf-8")
    parse: list[object] = ["-m", "deductive", "parse", "-g", workload / "markov.gr"]
    for what, command, most in (
        ("topk:5, markov", [*parse, "--strategy", "topk:5", sentence], (40, 3)),
        ("exhaustive, markov", [*parse, sentence], (40, 3)),
        ("bundled model", ["-m", "deductive", "parse", sentence], (None, 4)),
    ):
        first, _ = process(command, cache / what)
        pairs = [(process(command, cache / what)[0], process(["-c", "import numba"])[0]) for _ in range(ROUNDS)]
        warm, numba = (statistics.median(times) for times in zip(*pairs, strict=True))
        for name, seconds, target in zip(("first run ever", "warm"), (first, warm), most, strict=True):
            yield Result(
                f"One sentence, {what}, {name}",
                f"{seconds:.2f} s",
                f"{seconds / numba:.1f}x import numba",
                f"≤ {target}x" if target else "",
                not target or seconds <= target * numba,
            )
    _, peak = process([*parse, workload / "long.txt"], cache / "exhaustive, markov")
    yield Result("Peak memory, markov, long, all cores", f"{peak:.0f} MiB", "", "< 1 GiB", peak < 1024)


def measure_compiling(scratch: Path) -> Iterator[Result]:
    """Each with an empty cache, and less what the same run takes with a full one."""
    for name, program in FIRST_RUNS.items():
        first, again = (process(["-c", program], scratch / name)[0] for _ in range(2))
        ratio = (first - again) / statistics.median(process(["-c", "import numba"])[0] for _ in range(ROUNDS))
        yield Result(
            f"First compilation: {name}", f"{first - again:.1f} s", f"{ratio:.0f}x import numba", "≤ 30x", ratio <= 30
        )

"""The examples' rules against hand-written numba loops: inputs in, and the derivation out."""

import string
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from benchmarks import by_hand
from benchmarks.report import Result
from benchmarks.timing import race, timed
from deductive import Chart, LogWeights, Solver
from examples import edit_distance, eisner, hmm_tagging, rna_folding

# So many problems make a round, or as many as take about this long by hand.
MOST_PROBLEMS, ROUND_SECONDS = 256, 0.15


class Contest(NamedTuple):
    """`draw` gives one problem of a size, as our inputs and as the arguments of `loop`."""

    name: str
    sizes: tuple[int, ...]
    most: float
    solver: Solver
    shown: Any
    loop: Callable[..., Any]
    draw: Callable[[int], tuple[dict[str, Any], tuple[Any, ...]]]


def contests(rng: np.random.Generator) -> Iterator[Contest]:
    def arcs(size):
        scores = rng.normal(size=(size + 1, size + 1))
        return {"arc": LogWeights(scores), "word": range(size + 1), "last": size}, (scores,)

    yield Contest("Eisner", (30, 300), 1, Solver(eisner.eisner), eisner.arc, by_hand.eisner, arcs)

    pairs = np.array([[rna_folding.PAIR_SCORES.get(a + b, -np.inf) for b in "ACGU"] for a in "ACGU"])

    def strand(size):
        bases = rng.integers(4, size=size)
        ours = {"base": "".join("ACGU"[base] for base in bases), "gap": range(size + 1), "length": size}
        return ours, (bases, pairs, rna_folding.SHORTEST_LOOP)

    yield Contest("RNA", (100, 1000), 1, rna_folding.make_solver(), rna_folding.stem, by_hand.fold_rna, strand)

    letters = string.ascii_lowercase

    def strings(size):
        codes = rng.integers(len(letters), size=(2, size))
        source, target = ("".join(letters[code] for code in own) for own in codes)
        return {"source": source, "target": target, "lengths": (size, size)}, (
            *codes,
            1 - np.eye(len(letters), dtype=np.float32),
            np.float32(1),
        )

    solver = edit_distance.make_solver(letters)
    yield Contest("Edit distance", (300, 3000), 1.25, solver, edit_distance.aligned, by_hand.edit_distance, strings)

    first, move, emit = (rng.dirichlet(np.ones(shape[-1]), shape[:-1]) for shape in ((45,), (45, 45), (45, 5000)))
    logs = np.log(first), np.log(move).T.copy(), np.log(emit).T.copy()

    def sentence(size):
        words = rng.integers(5000, size=size)
        return hmm_tagging.inputs(words.tolist()), (words, *logs)

    solver = Solver(hmm_tagging.hmm, {"first": first, "move": move, "emit": emit})
    yield Contest("HMM", (25, 250), 1.25, solver, hmm_tagging.tagged, by_hand.tag, sentence)


def measure(contest: Contest, size: int, rounds: int) -> Iterator[Result]:
    solver, (_, arguments) = contest.solver, contest.draw(size)
    contest.loop(*arguments)
    count = min(MOST_PROBLEMS, int(ROUND_SECONDS / timed(lambda: contest.loop(*arguments))[0]) + 2)
    ours, theirs = zip(*(contest.draw(size) for _ in range(count)), strict=True)

    def read(charts: Iterable[Chart]) -> list[Any]:
        return [(chart.value, chart.proof().uses(contest.shown)) for chart in charts]

    calls = {
        "run_all": lambda: read(solver.run_all(ours, jobs=1)),
        "run": lambda: read(solver.run(**inputs) for inputs in ours),
    }
    for name, call in calls.items():
        seconds, ratio, found, expected = race(call, lambda: [contest.loop(*own) for own in theirs], rounds + 2)
        agree = all(abs(abs(a[0]) - abs(b[0])) < 1e-6 for a, b in zip(found, expected, strict=True))
        against = f"{ratio:.2f}x the loop's time" if agree else "other values than the loop"
        what, met = f"{contest.name}, {size:,}, `{name}`", agree and ratio <= contest.most
        yield Result(what, f"{1e3 * seconds / count:.3g} ms", against, f"≤ {contest.most}x", met)


def against_loops(rounds: int) -> Iterator[Result]:
    for contest in contests(np.random.default_rng(0)):
        for size in contest.sizes:
            yield from measure(contest, size, rounds)

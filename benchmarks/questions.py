"""k-best, marginals and MBR against the yardstick, and batches of scores against torch-struct."""

import importlib.util
import runpy
import statistics
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.report import Result
from benchmarks.timing import race, timed
from benchmarks.yardstick import Yardstick
from deductive import Grammar, LogWeights, Parser, Solver
from deductive.systems.cky import span
from examples import eisner, neural_scores

BATCH, WORDS = 32, 40


def against_yardstick(workload: Path, yardstick: Yardstick, rounds: int) -> Iterator[Result]:
    path = workload / "markov.gr"
    parser = Parser(Grammar.read(path))
    sentences = [line.split() for line in (workload / "usual.txt").read_text("utf-8").splitlines()]

    def speed(what: str, work: Callable[[], object], semiring: str, least: float | None) -> Result:
        work()
        runs = [
            (1e3 * timed(work)[0] / len(sentences), yardstick.run(semiring, path, sentences)[1]) for _ in range(rounds)
        ]
        ours, ratio = statistics.median(ours for ours, _ in runs), statistics.median(b / a for a, b in runs)
        target = f"≥ {least}x" if least else ""
        return Result(f"{what}, markov", f"{ours:.2f} ms", f"{ratio:.1f}x the yardstick", target, ratio >= (least or 0))

    def as_text() -> None:
        deque((f"{p.value:.4f}\t{p.tree}" for parses in parser.kbest_all(sentences, 50, jobs=1) for p in parses), 0)

    def marginals() -> None:
        deque((each.counts(span) for each in parser.posterior_all(sentences, jobs=1)), 0)

    yield speed("50 best, as text", as_text, "viterbi", 2)
    yield speed("All marginals, as an array", marginals, "inside", 1)
    yield speed("A sampled tree", lambda: deque(parser.sample_all(sentences, jobs=1), 0), "inside", None)
    yield speed("The MBR tree", lambda: deque(parser.parse_all(sentences, 1, decode="mbr"), 0), "inside", None)
    if (workload / "score.py").is_file() and (workload / "usual.mrg").is_file():
        f1, gold = (
            runpy.run_path(str(workload / "score.py"))["f1"],
            (workload / "usual.mrg").read_text("utf-8").splitlines(),
        )
        best, mbr = (f1(gold, [str(p.tree) for p in parser.parse_all(sentences, decode=d)])[0] for d in ("best", "mbr"))
        yield Result("F1 of MBR, markov", f"{mbr:.2f}", f"{best:.2f} for Viterbi", "higher", mbr > best)


def against_torch_struct(rounds: int) -> Iterator[Result]:
    """Both on one thread, from a batch of scores in float32 to an array of marginals."""
    if importlib.util.find_spec("torch_struct") is None:
        return
    import torch
    import torch_struct

    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", module="torch")
    rng = np.random.default_rng(0)

    def compare(what: str, ours: Callable[[], np.ndarray], theirs: Callable[[], np.ndarray]) -> Result:
        theirs()
        seconds, ratio, found, expected = race(ours, theirs, 3 * rounds)
        met = ratio <= 1 / 5 and np.allclose(found, expected, atol=1e-4)
        return Result(what, f"{1e3 * seconds / BATCH:.3f} ms", f"{1 / ratio:.1f}x torch-struct", "≥ 5x", met)

    for count in (1, 30):
        scores = rng.normal(size=(BATCH, WORDS + 1, WORDS + 1, count)).astype(np.float32)
        solver = Solver(neural_scores.spans, labels={neural_scores.Label: range(count)}, semiring="inside")
        # torch-struct has a span by its first and last word.
        potentials = torch.tensor(scores[:, :-1, 1:].copy(), requires_grad=True)

        def ours(solver=solver, scores=scores) -> np.ndarray:
            posteriors = solver.posterior_all(neural_scores.problems(scores, [WORDS] * BATCH), [neural_scores.score], 1)
            return np.stack([each.counts(neural_scores.score) for each in posteriors])[:, :-1, 1:]

        def theirs(potentials=potentials) -> np.ndarray:
            return torch_struct.TreeCRF(potentials).marginals.detach().numpy()

        yield compare(f"Span marginals, {count} label{'s' * (count > 1)}", ours, theirs)

    arcs = rng.normal(size=(BATCH, WORDS + 1, WORDS + 1)).astype(np.float32)
    solver, diagonal = Solver(eisner.eisner, semiring="inside"), np.arange(WORDS)

    def without_root(by_head: np.ndarray) -> np.ndarray:
        """torch-struct has the root's arcs on the diagonal."""
        own = by_head[:, 1:, 1:].copy()
        own[:, diagonal, diagonal] = by_head[:, 0, 1:]
        return own

    def our_arcs() -> np.ndarray:
        problems = [{"arc": LogWeights(own), "word": range(WORDS + 1), "last": WORDS} for own in arcs]
        return without_root(
            np.stack([each.counts(eisner.arc) for each in solver.posterior_all(problems, [eisner.arc], 1)])
        )

    weights = torch.tensor(without_root(arcs), requires_grad=True)
    yield compare("Arc marginals", our_arcs, lambda: torch_struct.DependencyCRF(weights).marginals.detach().numpy())

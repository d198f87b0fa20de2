"""Reading and training against NLTK, and the trained models' scores."""

import gc
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Result
from benchmarks.timing import race
from benchmarks.yardstick import Yardstick
from deductive import Grammar, Tree, count_rules, sweep, train
from deductive.files import read_lines
from deductive.treebank import clean, read_trees


def _cleaned(path: Path, dialect: str = "penn") -> list[Tree]:
    return [own for tree in read_trees(path, dialect=dialect) if (own := clean(tree, dialect=dialect))]


def against_nltk(data: Path, rounds: int) -> Iterator[Result]:
    """Both without the garbage collector, as the commands run."""
    import nltk

    def compared(what: str, ours, theirs, least: float = 5) -> Result:
        seconds, ratio, _, _ = race(ours, theirs, rounds)
        return Result(f"{what}, CRAFT", f"{seconds:.2f} s", f"{1 / ratio:.1f}x NLTK", f"≥ {least}x", ratio <= 1 / least)

    def induce() -> object:
        productions = []
        for tree in copies.pop():
            tree.chomsky_normal_form(horzMarkov=1, vertMarkov=1)
            productions += tree.productions()
        return nltk.induce_pcfg(nltk.Nonterminal("S"), productions)

    path = data / "craft/train.mrg.gz"
    gc.disable()
    yield compared("Reading", lambda: [*read_trees(path)], lambda: [*map(nltk.Tree.fromstring, read_lines(path))])
    trees = _cleaned(path)
    for what, ours in (("`count_rules`", count_rules), ("Training `markov`", train)):
        copies = [[nltk.Tree.fromstring(str(tree)) for tree in trees] for _ in range(rounds)]
        yield compared(what, lambda ours=ours: ours(trees), induce)
    gc.enable()


def accuracy(data: Path, workload: Path, yardstick: Yardstick) -> Iterator[Result]:
    usual = [line.split() for line in read_lines(workload / "usual.txt")]

    def scored(what: str, grammar: Grammar, dev: list[Tree], least: float = 0, most_units: float = 0) -> Result:
        before = yardstick.run("viterbi", workload / "markov.gr", usual)[1]
        (trial,) = sweep(grammar, dev, [None])
        unit = (before + yardstick.run("viterbi", workload / "markov.gr", usual)[1]) / 2 / 1e3
        units, found[what] = trial.seconds / len(dev) / unit, trial.scores.f1
        target = ", ".join([f"≥ {least:.2f}"] * bool(least) + [f"≤ {most_units} units"] * bool(most_units))
        met = trial.scores.f1 >= least and not trial.scores.failed and units <= (most_units or units)
        return Result(what, f"F1 {trial.scores.f1:.2f}", f"{units:.2f} units", target, met)

    found: dict[str, float] = {}
    trees, dev = (_cleaned(data / f"gum/{name}.mrg.gz") for name in ("train", "dev"))
    yield scored("GUM, `plain`", train(trees, "plain"), dev)
    yield scored("GUM, `markov`", train(trees), dev, 78, 0.2)
    yield scored("GUM, the bundled model", Grammar.english(), dev)
    for folder, name in (("icepahc", "IcePaHC"), ("keyaki", "Keyaki")):
        trees = _cleaned(data / folder, "corpussearch")
        yield scored(f"{name}, `markov`", train(tree for k, tree in enumerate(trees, 1) if k % 10), trees[9::10])
    trees, dev = (_cleaned(data / f"craft/{name}.mrg.gz") for name in ("train", "dev"))
    yield scored("CRAFT, `markov`", train(trees), dev)
    yield scored("CRAFT, `lexicalized`", train(trees, "lexicalized"), dev, found["CRAFT, `markov`"] + 1.5)

"""Reading and training against NLTK, and the trained models' scores."""

import gc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.report import Result
from benchmarks.timing import race, timed
from benchmarks.yardstick import Yardstick
from deductive import Grammar, Parser, PrefixParser, Tree, count_rules, sweep, train
from deductive._util.files import read_lines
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
    for what, ours in (("`count_rules`", count_rules), ("Training `markov`", partial(train, model="markov"))):
        copies = [[nltk.Tree.fromstring(str(tree)) for tree in trees] for _ in range(rounds)]
        yield compared(what, lambda ours=ours: ours(trees), induce)
    gc.enable()


def accuracy(data: Path, workload: Path, yardstick: Yardstick) -> Iterator[Result]:
    usual = [line.split() for line in read_lines(workload / "usual.txt")]
    found: dict[str, float] = {}

    def unit() -> float:
        return yardstick.run("viterbi", workload / "markov.gr", usual[::2])[1] / 1e3

    def scored(
        what: str,
        grammar: Grammar,
        dev: list[Tree],
        least: float = 0,
        most_units: float = 0,
        strategy: str | None = None,
    ) -> Result:
        before = unit()
        (trial,) = sweep(grammar, dev, [strategy])
        units, found[what] = trial.seconds / len(dev) / ((before + unit()) / 2), trial.scores.f1
        target = ", ".join([f"≥ {least:.2f}"] * bool(least) + [f"≤ {most_units} units"] * bool(most_units))
        met = trial.scores.f1 >= least and not trial.scores.failed and units <= (most_units or units)
        return Result(what, f"F1 {trial.scores.f1:.2f}", f"{units:.2f} units", target, met)

    def both(name: str, trees: list[Tree], dev: list[Tree]) -> Iterator[Result]:
        yield scored(f"{name}, `markov`", train(trees, "markov"), dev)
        yield scored(f"{name}, `latent`", train(trees), dev, found[f"{name}, `markov`"])

    trees, dev = (_cleaned(data / f"gum/{name}.mrg.gz") for name in ("train", "dev"))
    yield scored("GUM, `plain`", train(trees, "plain"), dev)
    yield scored("GUM, `markov`", markov := train(trees, "markov"), dev, 78, 0.2)
    for strategy in ("coarse-to-fine", "exhaustive"):
        yield scored(f"GUM, `markov`, `{strategy}`", markov, dev, strategy=strategy)
    seconds, latent = timed(lambda: train(trees, jobs=1))
    yield Result(
        "GUM, training `latent`",
        f"{seconds:.0f} s",
        f"{(units := seconds / unit()):,.0f} units",
        "≤ 16,000 units",
        units <= 16_000,
    )
    yield scored("GUM, `latent`", latent, dev, 83, 0.7)
    yield scored("GUM, `latent`, 4 grammars", train(trees, grammars=4), dev, 85, 3.5)
    yield scored("GUM, the bundled model", english := Grammar.english(), dev)
    sentences = [tree.leaves() for tree in dev[::5]]
    for what, run in (
        ("`perplexity`", Parser(english, semiring="inside").parse_all),
        ("`surprisal`", PrefixParser(english).surprisals_all),
    ):
        list(run(sentences[:1], 1))
        units = timed(lambda run=run: list(run(sentences, 1)))[0] / len(sentences) / unit()
        yield Result(f"GUM, the bundled model, {what}", "", f"{units:.1f} units", "≤ 20 units", units <= 20)
    for folder, name in (("icepahc", "IcePaHC"), ("keyaki", "Keyaki")):
        trees = _cleaned(data / folder, "corpussearch")
        yield from both(name, [tree for k, tree in enumerate(trees, 1) if k % 10], trees[9::10])
    trees, dev = (_cleaned(data / f"craft/{name}.mrg.gz") for name in ("train", "dev"))
    yield from both("CRAFT", trees, dev)
    lexicalized = train(trees, "lexicalized")
    yield scored("CRAFT, `lexicalized`", lexicalized, dev, found["CRAFT, `markov`"] + 1.5)
    yield scored("CRAFT, the bundled model", english, dev)

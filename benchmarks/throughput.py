"""Tokens in and trees out through the public Python call, on one thread, in turn with the yardstick."""

import importlib.util
import math
import runpy
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Result
from benchmarks.yardstick import Yardstick
from deductive import Grammar, Parse, Parser, Tree
from deductive.grammar import Terminal

TOLERANCE = 0.001
# Semiring, strategy, grammars, sentences, and how many times the yardstick's speed is wanted.
EVERY_GRAMMAR = ("small", "markov", "nary")
TARGETS = [
    ("viterbi", "exhaustive", EVERY_GRAMMAR, "usual", 10),
    ("viterbi", "exhaustive", EVERY_GRAMMAR, "long", 10),
    ("inside", "exhaustive", EVERY_GRAMMAR, "usual", 10),
    ("inside", "exhaustive", EVERY_GRAMMAR, "long", 10),
    ("viterbi", "topk:5", ("markov",), "usual", 16),
    ("viterbi", "topk:5", ("small", "nary"), "usual", 4),
    ("viterbi", "beam:0.01", ("small", "nary"), "usual", 4),
]


class Throughput:
    def __init__(self, workload: Path, yardstick: Yardstick, rounds: int) -> None:
        self._workload, self._yardstick, self._rounds = workload, yardstick, rounds
        self._grammars = {name: Grammar.read(workload / f"{name}.gr") for name in EVERY_GRAMMAR}

    def _lines(self, name: str) -> list[str]:
        return (self._workload / name).read_text("utf-8").splitlines()

    def _race(
        self, parser: Parser, name: str, sentences: list[list[str]]
    ) -> tuple[list[Parse], list[float], float, float]:
        """Our answers and the yardstick's, our milliseconds a sentence, and the median ratio of the speeds."""
        list(parser.parse_all(sentences, jobs=1))
        times = []
        for _ in range(self._rounds):
            values, theirs = self._yardstick.run(parser.semiring.name, self._workload / f"{name}.gr", sentences)
            start = time.process_time()
            parses = list(parser.parse_all(sentences, jobs=1))
            times.append((1e3 * (time.process_time() - start) / len(sentences), theirs))
        ratio = statistics.median(theirs / ours for ours, theirs in times)
        return parses, values, statistics.median(ours for ours, _ in times), ratio

    def results(self) -> Iterator[Result]:
        errors, unearned, lost, found = [], [], 0, {}
        for semiring, strategy, names, part, target in TARGETS:
            sentences = [line.split() for line in self._lines(f"{part}.txt")]
            for name in names:
                parser = Parser(self._grammars[name], semiring=semiring, strategy=strategy)
                parses, values, ours, ratio = self._race(parser, name, sentences)
                what = f"{semiring.capitalize()}, {strategy}, {name}, {part}"
                yield Result(what, f"{ours:.2f} ms", f"{ratio:.1f}x the yardstick", f"≥ {target}x", ratio >= target)
                # As text, or the garbage collector would walk these trees in the time of later rows.
                found[semiring, strategy, name, part] = [str(parse.tree) for parse in parses]
                lost += sum(parse.reason is not None for parse in parses)
                unearned += _unearned(self._grammars[name], parses)
                if strategy == "exhaustive":
                    if (self._workload / "expected").is_dir():
                        values = list(map(float, self._lines(f"expected/{name}.{part}.{semiring}")))
                    errors += [abs(parse.value - value) for parse, value in zip(parses, values, strict=True)]
        for what, gaps in (
            ("Largest error of an exhaustive value", errors),
            ("Largest gap of a tree to its score", unearned),
        ):
            yield Result(what, f"{max(gaps):.0e}", "", f"≤ {TOLERANCE}", max(gaps) <= TOLERANCE)
        yield Result("Sentences lost, any strategy", str(lost), "", "0", not lost)
        if (scorer := self._workload / "score.py").exists():
            f1, gold = runpy.run_path(str(scorer))["f1"], self._lines("usual.mrg")
            pruned, exact = (
                f1(gold, found["viterbi", strategy, "markov", "usual"])[0] for strategy in ("topk:5", "exhaustive")
            )
            yield Result(
                "F1, topk:5, markov, usual",
                f"{pruned:.2f}",
                f"{exact:.2f} exhaustive",
                "within 0.5",
                exact - pruned <= 0.5,
            )

    def against_nltk(self) -> Iterator[Result]:
        """On three sentences of about ten words, as NLTK takes seconds for each."""
        if importlib.util.find_spec("nltk") is None:
            yield Result("NLTK's ViterbiParser", "not installed", "", "the bench extra", False)
            return
        import nltk

        from deductive.nltk import to_nltk

        grammar = self._grammars["small"]
        theirs = nltk.ViterbiParser(to_nltk(grammar), max_time=None)
        sentences = sorted(map(str.split, self._lines("usual.txt")), key=lambda tokens: abs(len(tokens) - 10))[:3]
        parser, start = Parser(grammar), time.process_time()
        values = [math.log(next(theirs.parse(tokens)).prob()) for tokens in sentences]
        middle = time.process_time()
        ours = [parser.parse(tokens).value for tokens in sentences]
        seconds, agree = time.process_time() - middle, math.dist(ours, values) <= TOLERANCE
        against = f"{(middle - start) / seconds:,.0f}x NLTK"
        yield Result(
            "Viterbi, small, 10 words, one at a time", f"{seconds / 3e-3:.2f} ms", against, "same values", agree
        )


def _unearned(grammar: Grammar, parses: list[Parse]) -> list[float]:
    weights = {(rule.parent, rule.children): math.log(rule.weight) for rule in grammar.productions}

    def weight(node: Tree) -> float:
        return weights[node.label, tuple(c.label if isinstance(c, Tree) else Terminal(c) for c in node.children)]

    return [
        abs(parse.value - sum(weight(node) for node in parse.tree.walk() if isinstance(node, Tree)))
        for parse in parses
        if parse.tree
    ]

"""The other rule sets against CKY, and Earley and A* against the yardstick."""

import math
import random
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.report import Result
from benchmarks.throughput import TOLERANCE
from benchmarks.timing import race, timed
from benchmarks.yardstick import Yardstick
from deductive import Grammar, Parser, PrefixParser
from deductive.grammar import Production
from deductive.systems.rule_set import RULE_SETS

# Best-first search takes up to seconds for a sentence, so it gets every so-manieth.
SAMPLE = 25
MOST_PARENTS = 3


def values(parser: Parser, sentences: list[list[str]]) -> list[float]:
    return [parse.value for parse in parser.parse_all(sentences, jobs=1)]


def by_parent(grammar: Grammar) -> Grammar:
    """A grammar in parent form of a realistic size: under a few parents, a phrase lacks most of its rare rules."""
    rng, rules = random.Random(0), grammar.productions
    phrases = {rule.parent for rule in rules if len(rule.children) > 1}
    parents: dict[str, dict[str, None]] = {phrase: {} for phrase in phrases}
    for rule in sorted(rules, key=lambda rule: -rule.weight):
        for child in phrases.intersection(rule.children):
            parents[child][rule.parent] = None
    annotated = [
        Production(f"{rule.parent}^{parent}", rule.children, rule.weight)
        for rule in rules
        for parent in list(parents.get(rule.parent, ()))[:MOST_PARENTS]
        if rule.weight > 0.005 or rng.random() < 1 / 3
    ]
    return Grammar.from_productions([*rules, *annotated], start=grammar.start)


class RuleSets:
    def __init__(self, workload: Path, yardstick: Yardstick, rounds: int) -> None:
        self._workload, self._yardstick, self._rounds = workload, yardstick, rounds
        self._grammars = {name: Grammar.read(workload / f"{name}.gr") for name in ("small", "markov", "nary")}
        self._usual = [line.split() for line in (workload / "usual.txt").read_text("utf-8").splitlines()]

    def results(self) -> Iterator[Result]:
        yield from self._against_cky()
        yield from self._earley()
        yield from self._astar()
        yield self._agreement()

    def _against_cky(self) -> Iterator[Result]:
        nary = self._grammars["nary"]
        for rules, name, grammar in (("ternary", "nary", nary), ("parent", "nary in parent form", by_parent(nary))):
            own, cky = (partial(values, Parser(grammar, rules=each), self._usual) for each in (rules, "cky"))
            cky()
            seconds, ratio, found, expected = race(own, cky, self._rounds)
            met = ratio <= 1.5 and all(math.isclose(a, b) for a, b in zip(found, expected, strict=True))
            yield Result(f"`{rules}`, {name}", self._each(seconds), f"{ratio:.2f}x the time of `cky`", "≤ 1.5x", met)
        parser = Parser(Grammar.from_text("1 S S S S\n1 S S S\n2 S a"), rules="ternary", semiring="inside")
        _, ratio, _, _ = race(partial(parser.parse, ["a"] * 400), partial(parser.parse, ["a"] * 200), self._rounds + 4)
        power = math.log2(ratio)
        yield Result("`ternary`, from 200 to 400 words", f"{ratio:.1f}x the time", f"n^{power:.1f}", "n³", power < 3.5)

    def _each(self, seconds: float) -> str:
        return f"{1e3 * seconds / len(self._usual):.2f} ms"

    def _against_yardstick(
        self, what: str, work: Callable[[], list[float]], semiring: str, name: str, most: float
    ) -> Result:
        work()
        runs = [
            (timed(work), self._yardstick.run(semiring, self._workload / f"{name}.gr", self._usual))
            for _ in range(self._rounds)
        ]
        ratio = statistics.median(1e3 * ours[0] / len(self._usual) / theirs[1] for ours, theirs in runs)
        (seconds, found), (expected, _) = runs[-1]
        met = ratio <= most and all(abs(a - b) <= TOLERANCE for a, b in zip(found, expected, strict=True))
        return Result(what, self._each(seconds), f"{ratio:.2f}x the yardstick's time", f"≤ {most}x", met)

    def _earley(self) -> Iterator[Result]:
        inside = partial(values, Parser(self._grammars["nary"], rules="earley", semiring="inside"), self._usual)
        yield self._against_yardstick("`earley`, inside, nary", inside, "inside", "nary", 2)
        parser = PrefixParser(self._grammars["nary"])

        def surprisals() -> list[float]:
            return [-math.log(2) * sum(found.bits) for found in parser.surprisals_all(self._usual, jobs=1)]

        yield self._against_yardstick("Surprisal, nary", surprisals, "inside", "nary", 2)

    def _astar(self) -> Iterator[Result]:
        astar, best_first, exhaustive = (
            Parser(self._grammars["markov"], strategy=name) for name in ("astar", "bestfirst", "exhaustive")
        )
        yield self._against_yardstick("`astar`, markov", partial(values, astar, self._usual), "viterbi", "markov", 1)
        sample = self._usual[::SAMPLE]
        values(best_first, sample[:1])
        seconds, ratio, _, _ = race(partial(values, astar, sample), partial(values, best_first, sample), 1)
        measured = f"{1e3 * seconds / ratio / len(sample):.0f} ms"
        yield Result(
            "`bestfirst`, markov, a sample", measured, f"{1 / ratio:.0f}x `astar`'s time", "≥ 3x", ratio <= 1 / 3
        )
        whole = sum(exhaustive.chart(tokens).statistics().items for tokens in sample)
        charts = [astar.chart(tokens).items for tokens in sample]
        pushed, estimated = sum(c.work.pushed for c in charts) / whole, sum(c.estimate_items for c in charts) / whole
        measured, parts = f"{pushed + estimated:.0%} of exhaustive", f"{pushed:.0%} pushed, {estimated:.0%} estimate"
        yield Result("`astar`'s items, markov, a sample", measured, parts, "< 20%", pushed + estimated < 0.2)

    def _agreement(self) -> Result:
        errors, short = [], [tokens for tokens in self._usual if len(tokens) <= 15][::SAMPLE]
        ways = [("viterbi", "exhaustive", self._usual), ("inside", "exhaustive", self._usual)]
        ways += [("viterbi", "astar", self._usual[::5]), ("viterbi", "bestfirst", short)]
        for name in ("small", "nary"):
            for semiring, strategy, sentences in ways:
                expected, _ = self._yardstick.run(semiring, self._workload / f"{name}.gr", sentences)
                for rules in RULE_SETS:
                    found = values(
                        Parser(self._grammars[name], rules=rules, semiring=semiring, strategy=strategy), sentences
                    )
                    errors += [abs(a - b) for a, b in zip(found, expected, strict=True)]
        what = "Largest error: each rule set and exact strategy"
        return Result(what, f"{max(errors):.0e}", "", f"≤ {TOLERANCE}", max(errors) <= TOLERANCE)

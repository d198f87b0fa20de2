"""The answer for a sentence, from its chart or its proof."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from attrs import field, frozen

from deductive.engine.chart import Chart
from deductive.engine.proofs import Proof
from deductive.parsing.lookup import Lookup, Reading
from deductive.parsing.sentences import Span
from deductive.systems.feeds import Feed
from deductive.systems.rule_set import RuleSet
from deductive.systems.trees import TreeReader
from deductive.treebank import Tree


@frozen
class Parse:
    """The answer for one sentence.

    Attributes:
        value: under Viterbi the tree's natural log probability, under inside the sentence's; the number of
            trees, which may be `math.inf`; or a truth value. With no parse, the semiring's zero.
        tree: the best tree, under Viterbi.
        exact: False if pruning dropped anything.
        reason: why there is no parse, or None if there is one.
        refused: whether the sentence is past a limit, so that nothing is known about it.
        confidences: if they were asked for, the probability that the sentence's tree has each node of this one, in
            the order of `tree.walk()`.
    """

    tokens: tuple[str, ...]
    value: Any
    tree: Tree | None = None
    exact: bool = True
    reason: str | None = None
    refused: bool = field(default=False, kw_only=True)
    confidences: tuple[float | None, ...] | None = field(default=None, kw_only=True)

    def constituents(self) -> list[tuple[Span, float | None]]:
        """Each node of the tree, with its confidence if that is known."""
        spans = _spans(self.tree) if self.tree else []
        return list(zip(spans, self.confidences or [None] * len(spans), strict=True))


def _spans(tree: Tree) -> list[Span]:
    labels = (node.label for node in tree.walk() if isinstance(node, Tree))
    return [Span(*span, label) for span, label in zip(tree.spans(), labels, strict=True)]


class Answers:
    def __init__(self, lookup: Lookup, feed: Feed, rules: RuleSet, start: str, zero: Any, is_whole: bool) -> None:
        """Not `is_whole` if a coarser pass prunes each problem before it is solved."""
        self._lookup, self._trees, self._own_tree = lookup, TreeReader(feed.tree_names), rules.tree
        self._start, self._zero, self._is_whole = start, zero, is_whole
        # The value of an answer that has no tree.
        self.total: Callable[[Reading, Chart], Any] = lambda _, chart: chart.value

    def refusal(self, tokens: tuple[str, ...], reason: object) -> Parse:
        """The answer for a sentence that is past a limit."""
        return Parse(tokens, self._zero, exact=False, reason=str(reason), refused=True)

    def rejection(self, reading: Reading) -> Parse | None:
        if reading.refusal:
            return self.refusal(reading.tokens, reading.refusal)
        return Parse(reading.tokens, self._zero, reason=reading.fault) if reading.fault else None

    def parse_of(self, reading: Reading, proof: Proof, exact: bool, is_first: bool = True) -> Parse:
        """The first tree is built at once, which shows whether the rule set's proofs read as trees."""
        tokens = self._lookup.leaves(reading, proof)
        read = self._own_tree or (self._trees.tree if is_first else self._trees.unbuilt)
        return Parse(tokens, proof.value, read(proof, tokens), exact and self._is_whole)

    def answer(self, reading: Reading, chart: Chart) -> Parse:
        if not chart.proved:
            return self.failure(reading, chart.exact)
        if chart.derivation and (proof := chart.proof()):
            return self.parse_of(reading, proof, chart.exact)
        return Parse(reading.tokens, self.total(reading, chart), None, chart.exact and self._is_whole)

    def failure(self, reading: Reading, exact: bool) -> Parse:
        if not exact:
            reason = "pruning left no parse, although the grammar may have one: widen the beam, or drop retry=no"
        else:
            reason = reading.failure(self._start)
        return Parse(reading.tokens, self._zero, exact=exact, reason=reason)

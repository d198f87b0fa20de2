"""The answer for a sentence, from its chart or its proof."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from attrs import field, frozen

from deductive.engine.forest.proofs import Proof
from deductive.engine.solver.chart import Chart
from deductive.grammar.compiled import CompiledGrammar
from deductive.parser.lookup import Lookup, Reading
from deductive.parser.trees import TreeReader
from deductive.systems.rule_set import RuleSet
from deductive.text.markup import word_within
from deductive.text.passage import Offsets, Passage
from deductive.text.sentences import Span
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
        passage: the text that the tokens were read from. None if the sentence was given as a list of tokens.
        sentences: for a line of running text that has several sentences, the answer for each. Otherwise empty.
    """

    tokens: tuple[str, ...]
    value: Any
    tree: Tree | None = None
    exact: bool = True
    reason: str | None = None
    refused: bool = field(default=False, kw_only=True)
    confidences: tuple[float | None, ...] | None = field(default=None, kw_only=True)
    passage: Passage | None = field(default=None, kw_only=True, eq=False, repr=False)
    sentences: tuple[Parse, ...] = field(default=(), kw_only=True, eq=False, repr=False)

    @property
    def offsets(self) -> tuple[Offsets, ...] | None:
        """Where each token starts and ends in the text, in characters. None if there was no text."""
        if self.passage is None:
            return None
        typed = zip(self.passage.tokens, self.passage.offsets, self.tokens, strict=True)
        return tuple(
            offsets if isinstance(token, str) else word_within(self.passage.at(offsets), word, offsets[0])
            for token, offsets, word in typed
        )

    def constituent_offsets(self) -> list[Offsets] | None:
        """Where each of the `constituents` starts and ends in the text, in characters. None if there was no text."""
        if (offsets := self.offsets) is None:
            return None
        starts = [start for start, _ in offsets] + [offsets[-1][1] if offsets else 0]
        spans = self.tree.spans() if self.tree else []
        return [(starts[first], offsets[end - 1][1] if first < end else starts[first]) for first, end in spans]

    def constituents(self) -> list[tuple[Span, float | None]]:
        """Each node of the tree, with its confidence if that is known."""
        spans = _spans(self.tree) if self.tree else []
        return list(zip(spans, self.confidences or [None] * len(spans), strict=True))


def _spans(tree: Tree) -> list[Span]:
    labels = (node.label for node in tree.walk() if isinstance(node, Tree))
    return [Span(*span, label) for span, label in zip(tree.spans(), labels, strict=True)]


class Answers:
    def __init__(self, lookup: Lookup, compiled: CompiledGrammar, rules: RuleSet, start: str, zero: Any) -> None:
        self._lookup, self._trees, self._own_tree = lookup, TreeReader(compiled.tree_names), rules.tree
        self._start, self._zero = start, zero
        # The value of an answer that has no tree.
        self.total: Callable[[Reading, Chart], Any] = lambda _, chart: chart.value

    def refusal(self, reading: Reading, reason: object) -> Parse:
        """The answer for a sentence that is past a limit."""
        return Parse(reading.tokens, self._zero, exact=False, reason=str(reason), refused=True, passage=reading.passage)

    def rejection(self, reading: Reading) -> Parse | None:
        if reading.refusal:
            return self.refusal(reading, reading.refusal)
        return (
            Parse(reading.tokens, self._zero, reason=reading.fault, passage=reading.passage) if reading.fault else None
        )

    def parse_of(self, reading: Reading, proof: Proof, exact: bool, is_first: bool = True) -> Parse:
        """The first tree is built at once, which shows whether the rule set's proofs read as trees."""
        tokens = self._lookup.leaves(reading, proof)
        read = self._own_tree or (self._trees.tree if is_first else self._trees.unbuilt)
        return Parse(tokens, proof.value, read(proof, tokens), exact and not reading.anchors, passage=reading.passage)

    def answer(self, reading: Reading, chart: Chart) -> Parse:
        if not chart.proved:
            return self.failure(reading, chart.exact)
        if chart.derivation and (proof := chart.proof()):
            return self.parse_of(reading, proof, chart.exact)
        total = self.total(reading, chart)
        return Parse(reading.tokens, total, None, chart.exact and not reading.anchors, passage=reading.passage)

    def failure(self, reading: Reading, exact: bool) -> Parse:
        if not exact:
            reason = "pruning left no parse, although the grammar may have one: widen the beam, or drop retry=no"
        else:
            reason = reading.failure(self._start)
        return Parse(reading.tokens, self._zero, exact=exact, reason=reason, passage=reading.passage)

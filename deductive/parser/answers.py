"""`Parse`, the answer for one sentence, and how it is made from the sentence's chart or from a proof."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from attrs import field, frozen

from deductive.engine.forest.proofs import Proof
from deductive.engine.solver.chart import Chart
from deductive.grammar.compiled import CompiledGrammar
from deductive.parser.lookup import Lookup, Reading
from deductive.parser.trees import TreeReader, nodes_with_spans
from deductive.systems.rule_set import RuleSet
from deductive.text.markup import word_within
from deductive.text.passage import Offsets, Passage
from deductive.text.sentences import Span
from deductive.treebank import Tree


@frozen
class Parse:
    """The answer for one sentence: its value and tree, or the reason why it has no parse.

    Attributes:
        tokens: the sentence's tokens, as the tree's leaves show them.
        value: under Viterbi, the tree's natural log probability; under inside, the sentence's; under count, the number
            of trees, which may be `math.inf`; under boolean, whether there is one. With no parse, the semiring's zero.
        tree: the parse tree. None if there is no parse, or if the semiring selects no tree, as inside does not.
        exact: False if pruning dropped any item, so that an exhaustive search might give another answer.
        reason: why there is no parse, or None if there is one.
        refused: whether the sentence is past a limit, such as `max_length`, so that nothing is known about it.
        confidences: if they were asked for, the posterior probability of each node of the tree, in the order of
            `tree.walk()`. A node that covers no words has None.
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
        """List the nodes of the tree, parents first.

        Returns:
            Each node's labelled span, with its posterior probability, or with None if that is not known. The list is
            empty if there is no tree.
        """
        spans = [span for _, span in nodes_with_spans(self.tree)] if self.tree else []
        return list(zip(spans, self.confidences or [None] * len(spans), strict=True))


class Answers:
    """Makes each kind of `Parse`: a tree, a total without a tree, a failure, or a refusal.

    Args:
        start: the grammar's start symbol, which the reason for a failure names.
        zero: the semiring's zero, which is the value of an answer that has no parse.
    """

    def __init__(self, lookup: Lookup, compiled: CompiledGrammar, rules: RuleSet, start: str, zero: Any) -> None:
        self._lookup, self._trees, self._custom_tree = lookup, TreeReader(compiled.tree_names), rules.tree
        self._start, self._zero = start, zero
        # Gives an answer's value where the semiring selects no tree. A model replaces it, to count distinct trees.
        self.total: Callable[[Reading, Chart], Any] = lambda _, chart: chart.value

    def refusal(self, reading: Reading, reason: object) -> Parse:
        """The answer for a sentence that is past a limit."""
        return Parse(reading.tokens, self._zero, exact=False, reason=str(reason), refused=True, passage=reading.passage)

    def rejection(self, reading: Reading) -> Parse | None:
        """The answer for a sentence that is refused or is known to fail without parsing. None if it must be parsed."""
        if reading.refusal:
            return self.refusal(reading, reading.refusal)
        if reading.fault:
            return Parse(reading.tokens, self._zero, reason=reading.fault, passage=reading.passage)
        return None

    def parse_of(self, reading: Reading, proof: Proof, exact: bool, is_first: bool = True) -> Parse:
        """The answer that has this proof's tree.

        A sentence's first tree is built at once, which checks that the rule set's proofs read as trees. Later ones are
        built when they are first used.
        """
        tokens = self._lookup.leaves(reading, proof)
        read = self._custom_tree or (self._trees.tree if is_first else self._trees.unbuilt)
        return Parse(
            tokens, proof.value, read(proof, tokens), exact and not reading.coarse_inputs, passage=reading.passage
        )

    def answer(self, reading: Reading, chart: Chart) -> Parse:
        """The answer from a finished chart: the best tree if the semiring selects one, and otherwise the total."""
        if not chart.proved:
            return self.failure(reading, chart.exact)
        if chart.derivation and (proof := chart.proof()):
            return self.parse_of(reading, proof, chart.exact)
        total = self.total(reading, chart)
        return Parse(reading.tokens, total, None, chart.exact and not reading.coarse_inputs, passage=reading.passage)

    def failure(self, reading: Reading, exact: bool) -> Parse:
        """The answer for a sentence whose chart has no proof. `exact` is False if the chart was pruned."""
        if not exact:
            reason = "pruning left no parse, although the grammar may have one: widen the beam, or drop retry=no"
        else:
            reason = reading.failure(self._start)
        return Parse(reading.tokens, self._zero, exact=exact, reason=reason, passage=reading.passage)

"""Checks a tree that the user expected: whether the grammar has its rules, and whether pruning dropped its items."""

import math
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from attrs import frozen

from deductive._util.views import view
from deductive.engine.backend.interface import Columns
from deductive.engine.solver.chart import Chart
from deductive.grammar import Grammar, Production, Terminal
from deductive.grammar.binarize import Children
from deductive.grammar.compiled import CompiledGrammar
from deductive.parser.trees import child_widths, label_text, nodes_with_spans
from deductive.text.sentences import Span
from deductive.treebank import Tree
from deductive.treebank.labels import plain_name

RightSide = tuple[str | Terminal, ...]
MOST_NEAR_RULES = 3

_verdict_text: Callable[..., str] = view("verdict_text")


class Missing(NamedTuple):
    """A rule that an expected tree uses and the grammar lacks.

    Attributes:
        rule: the missing rule.
        span: where the tree first uses it.
        nearest: the grammar's rules that are most like it.
    """

    rule: Production
    span: Span
    nearest: Sequence[Production]


class Dropped(NamedTuple):
    """An item of an expected tree that pruning dropped.

    Attributes:
        span: its start, end and label.
        kept: the labels that pruning kept in that cell.
    """

    span: Span
    kept: Sequence[str]


@frozen(kw_only=True)
class Verdict:
    """Whether and why a parser misses an expected tree, as `Parser.explain_tree` returns it. `str()` explains it.

    The grammar may lack one of its rules, pruning may drop one of its items, or another tree may be more probable.

    Attributes:
        tree: the expected tree.
        start: the label that its root must have, which is the grammar's start symbol.
        missing: the tree's rules that the grammar lacks.
        value: the tree's natural log probability, or -inf if the grammar does not derive it.
        dropped: the narrowest of its items that pruning dropped, or None.
        best_tree: the tree that the parser finds for the same words, or None if it finds none.
        best_value: that tree's natural log probability.
    """

    tree: Tree
    start: str
    missing: Sequence[Missing]
    value: float
    dropped: Dropped | None
    best_tree: Tree | None
    best_value: float

    def __str__(self) -> str:
        return _verdict_text(self)


class TreeChecker:
    """Compares a tree, node by node, with a grammar's rules and with the items that a chart dropped."""

    def __init__(self, grammar: Grammar, compiled: CompiledGrammar) -> None:
        self._grammar, self._compiled, self._rules = grammar, compiled, Children(grammar).rules
        self._offsets = self._rules.offsets.tolist()

    @cached_property
    def _numbers(self) -> dict[str, dict[RightSide, int]]:
        """The number of each rule, by its parent and then by its children as trees show them."""
        rules, shown = self._rules, plain_name if self._grammar.parent_form else str
        symbols: list[str | Terminal] = [*map(shown, rules.nonterminals), *map(Terminal, rules.terminals)]
        children, numbers = [*map(symbols.__getitem__, rules.children.tolist())], dict[str, dict[RightSide, int]]()
        rows = zip(rules.parents.tolist(), self._offsets, rules.lengths.tolist(), strict=True)
        for number, (parent, first, length) in enumerate(rows):
            numbers.setdefault(rules.nonterminals[parent], {})[tuple(children[first : first + length])] = number
        return numbers

    def token_for(self, leaf: str) -> str:
        """The token for a tree's leaf: `-LRB-` and `-RRB-` become brackets if only that spelling is in the grammar."""
        word = leaf.replace("-LRB-", "(").replace("-RRB-", ")")
        return word if self._grammar.terminal_for(leaf) is None and self._grammar.terminal_for(word) else leaf

    def _uses(self, tree: Tree) -> Iterator[tuple[Tree, Span, str, RightSide]]:
        """Yield each node in preorder, with its span and the parent and the right side of the rule that it needs."""
        symbols = [tree.label]
        for node, span in nodes_with_spans(tree):
            children = tuple(
                child.label
                if isinstance(child, Tree)
                else Terminal(self._grammar.terminal_for(self.token_for(child)) or child)
                for child in node.children
            )
            yield node, span, symbols.pop(), children
            for child in reversed(children):
                if isinstance(child, str):
                    annotated = f"{child}^{node.label}"
                    symbols.append(annotated if self._grammar.parent_form and annotated in self._numbers else child)

    def weigh(self, tree: Tree) -> tuple[float, list[Missing]]:
        """The tree's log probability, or -inf if the grammar does not derive it, and the rules that are missing."""
        value, missing = 0.0, dict[Production, Missing]()
        for _, span, parent, children in self._uses(tree):
            if (number := self._numbers.get(parent, {}).get(children)) is not None:
                value += self._rules.log_weights.item(number)
            elif (rule := Production(parent, children)) not in missing:
                missing[rule] = Missing(rule, span, self._nearest(rule))
        return -math.inf if missing or tree.label != self._grammar.start else value, list(missing.values())

    def _nearest(self, rule: Production) -> list[Production]:
        """The rules most like this one: those with the same children, and then its parent's that differ least."""
        near = [(parent, rule.children) for parent, sides in self._numbers.items() if rule.children in sides]
        right_sides = self._numbers.get(rule.parent, ())
        likeness = {side: SequenceMatcher(None, side, rule.children).ratio() for side in right_sides}
        ranked = sorted(likeness, key=likeness.__getitem__, reverse=True)
        near += [(rule.parent, side) for side in ranked if likeness[side] >= 0.5]
        weights, numbers = self._rules.weights, self._numbers
        return [
            Production(parent, side, weights.item(numbers[parent][side])) for parent, side in near[:MOST_NEAR_RULES]
        ]

    def first_dropped(self, tree: Tree, chart: Chart) -> Dropped | None:
        """The narrowest, and then leftmost, of the tree's items that were pruned. The grammar must derive the tree.

        Items that binarization adds count too. Those that the tree proves within one cell, as by a unary rule, do not,
        since such rules apply after the cell is pruned.
        """
        prunable = []
        for node, span, parent, children in self._uses(tree):
            first, end = self._offsets[self._numbers[parent][children]], span.start
            widths = child_widths(node)
            for place, width in enumerate(widths):
                before, end = end, end + width
                if (label := self._compiled.covering(first + place)) and width and before > span.start:
                    prunable.append(Span(span.start, end, label))
            if node.is_tag or (self._compiled.covering(first + len(widths) - 1) is None and sum(map(bool, widths)) > 1):
                prunable.append(span._replace(label=parent))
        for relation in chart.relations:
            labels, positions, _ = chart.dropped(relation)
            if labels and len(positions) == 2:
                lost = set(map(Span, positions[0].tolist(), positions[1].tolist(), map(label_text, labels)))
                if dropped := [span for span in prunable if span in lost]:
                    span = min(dropped, key=lambda span: (span.end - span.start, span.start))
                    return Dropped(span, _labels_in(chart.columns(relation), span))
        return None


def _labels_in(items: Columns, span: Span) -> list[str]:
    """The labels of the items that have this start and end, best first."""
    starts, ends = items.positions
    places = ((starts == span.start) & (ends == span.end)).nonzero()[0].tolist()
    return [label_text(items.labels[k]) for k in sorted(places, key=items.values.__getitem__, reverse=True)]

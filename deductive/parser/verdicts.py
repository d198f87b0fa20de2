"""What became of a tree that the user expected."""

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
from deductive.parser.trees import label_text
from deductive.text.sentences import Span
from deductive.treebank import Tree
from deductive.treebank.labels import plain_name

RightSide = tuple[str | Terminal, ...]
MOST_NEAR_RULES = 3

_verdict_text: Callable[..., str] = view("verdict_text")


class Missing(NamedTuple):
    """A rule that the grammar lacks, where the tree first has it, and the grammar's rules that are most like it."""

    rule: Production
    span: Span
    nearest: Sequence[Production]


class Dropped(NamedTuple):
    """An item that pruning dropped, and the labels that are in its cell instead."""

    span: Span
    kept: Sequence[str]


@frozen(kw_only=True)
class Verdict:
    """Attributes:
    start: the grammar's start symbol, which must be the tree's root.
    value: the tree's log probability; -inf if the grammar lacks it.
    dropped: the first of its items that pruning dropped, if any.
    best_tree, best_value: what the parser finds for its words.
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
    def __init__(self, grammar: Grammar, compiled: CompiledGrammar) -> None:
        self._grammar, self._compiled, self._rules = grammar, compiled, Children(grammar).rules
        self._offsets = self._rules.offsets.tolist()

    @cached_property
    def _numbers(self) -> dict[str, dict[RightSide, int]]:
        """By parent, and by children as trees show them."""
        rules, shown = self._rules, plain_name if self._grammar.parent_form else str
        symbols: list[str | Terminal] = [*map(shown, rules.nonterminals), *map(Terminal, rules.terminals)]
        children, found = [*map(symbols.__getitem__, rules.children.tolist())], dict[str, dict[RightSide, int]]()
        rows = zip(rules.parents.tolist(), self._offsets, rules.lengths.tolist(), strict=True)
        for number, (parent, first, length) in enumerate(rows):
            found.setdefault(rules.nonterminals[parent], {})[tuple(children[first : first + length])] = number
        return found

    def token_for(self, leaf: str) -> str:
        """Brackets in a tree's words are spelled out."""
        word = leaf.replace("-LRB-", "(").replace("-RRB-", ")")
        return word if self._grammar.terminal_for(leaf) is None and self._grammar.terminal_for(word) else leaf

    def _uses(self, tree: Tree) -> Iterator[tuple[Tree, Span, str, RightSide]]:
        """Each node, its span, the symbol whose rules serve it, and its children."""
        symbols = [tree.label]
        for node, (start, end) in zip((n for n in tree.walk() if isinstance(n, Tree)), tree.spans(), strict=True):
            children = tuple(
                child.label
                if isinstance(child, Tree)
                else Terminal(self._grammar.terminal_for(self.token_for(child)) or child)
                for child in node.children
            )
            yield node, Span(start, end, node.label), symbols.pop(), children
            for child in (child for child in reversed(children) if isinstance(child, str)):
                annotated = f"{child}^{node.label}"
                symbols.append(annotated if self._grammar.parent_form and annotated in self._numbers else child)

    def weigh(self, tree: Tree) -> tuple[float, list[Missing]]:
        value, missing = 0.0, dict[Production, Missing]()
        for _, span, parent, children in self._uses(tree):
            if (number := self._numbers.get(parent, {}).get(children)) is not None:
                value += self._rules.log_weights.item(number)
            elif (rule := Production(parent, children)) not in missing:
                missing[rule] = Missing(rule, span, self._nearest(rule))
        return -math.inf if missing or tree.label != self._grammar.start else value, list(missing.values())

    def _nearest(self, rule: Production) -> list[Production]:
        """Those with the same children, and then those of its parent that differ least."""
        near = [(parent, rule.children) for parent, own in self._numbers.items() if rule.children in own]
        likeness = {
            own: SequenceMatcher(None, own, rule.children).ratio() for own in self._numbers.get(rule.parent, ())
        }
        near += [
            (rule.parent, own)
            for own in sorted(likeness, key=likeness.__getitem__, reverse=True)
            if likeness[own] >= 0.5
        ]
        weights = self._rules.weights
        return [Production(p, own, weights.item(self._numbers[p][own])) for p, own in near[:MOST_NEAR_RULES]]

    def first_dropped(self, tree: Tree, chart: Chart) -> Dropped | None:
        """The tree must be the grammar's. An item that it has by a rule within a cell is never pruned."""
        entering = []
        for node, span, parent, children in self._uses(tree):
            first, end = self._offsets[self._numbers[parent][children]], span.start
            is_word = [isinstance(child, str) for child in node.children]
            for place, child in enumerate(node.children):
                width, before = 1 if isinstance(child, str) else len(child.leaves()), end
                end += width
                if (label := self._compiled.covering(first + place)) and width and before > span.start:
                    entering.append(Span(span.start, end, label))
            widths = (1 if isinstance(child, str) else len(child.leaves()) for child in node.children)
            if is_word == [True] or (
                self._compiled.covering(first + len(is_word) - 1) is None and sum(map(bool, widths)) > 1
            ):
                entering.append(span._replace(label=parent))
        for relation in chart.relations:
            labels, positions, _ = chart.dropped(relation)
            if labels and len(positions) == 2:
                lost = set(map(Span, positions[0].tolist(), positions[1].tolist(), map(label_text, labels)))
                if found := [span for span in entering if span in lost]:
                    span = min(found, key=lambda span: (span.end - span.start, span.start))
                    return Dropped(span, _labels_in(chart.columns(relation), span))
        return None


def _labels_in(items: Columns, span: Span) -> list[str]:
    starts, ends = items.positions
    places = ((starts == span.start) & (ends == span.end)).nonzero()[0].tolist()
    return [label_text(items.labels[k]) for k in sorted(places, key=items.values.__getitem__, reverse=True)]

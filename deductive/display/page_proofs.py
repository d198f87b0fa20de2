"""Rewrites a chart's best proofs with one step for each grammar rule, in a table where they share their subproofs.

A rule set may apply a long grammar rule in several steps, through intermediate items. A page shows it as one step.
"""

from typing import Any, NamedTuple

from deductive.engine.solver.chart import Chart
from deductive.grammar.compiled import HiddenLabel
from deductive.logic import Item, Rule


class ShownStep(NamedTuple):
    """One use of a grammar rule in a proof.

    Attributes:
        item: The constituent that it derives.
        weight: The grammar rule's weight.
        children: For each child, the number of the step that derives it, or `~position` for a word.
        pieces: The intermediate items through which the rule was applied.
    """

    item: Item
    weight: Any
    children: list[int]
    pieces: list[Item]


class ProofTable:
    """The steps of the best proofs of some items, numbered in the order in which they are first needed."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        self._items: list[Item] = []
        self._numbers: dict[Item, int] = {}

    def add(self, item: Item) -> None:
        """Ask for an item's best proof, if it has one."""
        if item in self._chart.best_hyperedges:
            self._number(item)

    def _number(self, item: Item) -> int:
        if item not in self._numbers:
            self._numbers[item] = len(self._items)
            self._items.append(item)
        return self._numbers[item]

    def steps(self) -> list[ShownStep]:
        """Return the steps that derive the added items, and all the steps below those."""
        # `_step` appends the children that it meets to the list, so this loop reaches them too.
        return [self._step(item) for item in self._items]

    def _step(self, item: Item) -> ShownStep:
        """Follow an item's best proof down to the next constituents and words, multiplying the weights between."""
        chart, semiring = self._chart, self._chart.semiring
        root = chart.proof(item)
        assert root is not None
        weight, pending = semiring.one, [root]
        children: list[int] = []
        inlined: list[Item] = []
        while pending:
            proof = pending.pop()
            part, rule = proof.item, proof.rule
            if rule is None:
                weight = semiring.times(weight, chart[part])
                if part.relation.name == "word":
                    children.append(~part.positions[0])
            elif proof is not root and _is_phrase(part):
                children.append(self._number(part))
            elif self._is_lexical(part, rule):
                inlined.append(part)
                weight = semiring.times(weight, chart[part])
                children += [~position for position in range(*part.positions)]
            else:
                inlined.append(part)
                weight = semiring.times(weight, semiring.of_rule(rule.weight))
                pending += reversed(proof.premises)
        return ShownStep(item, weight, children, inlined[1:])

    def _is_lexical(self, item: Item, rule: Rule) -> bool:
        """Whether the item is derived straight from words.

        Its value is then the grammar rule's weight, so the lexicon need not be searched for that.
        """
        if self._chart.best_hyperedges[item].premises or len(item.positions) != 2:
            return False
        return any(premise.relation.name == "word" for premise in rule.premises)


def _is_phrase(item: Item) -> bool:
    """Whether the item is a constituent with one of the grammar's own labels, and not an intermediate item."""
    labels = item.labels
    return bool(labels) and not isinstance(labels[0], HiddenLabel)

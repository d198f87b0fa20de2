"""Best proofs in the grammar's own terms, as a table in which they share their parts."""

from typing import Any, NamedTuple

from deductive.engine.solver.chart import Chart
from deductive.grammar.compiled import HiddenLabel
from deductive.logic import Item, Rule


class ShownStep(NamedTuple):
    """One use of a grammar's rule.

    Attributes:
        children: each is the number of a step, or `~position` for a word.
        pieces: the intermediates and tokens through which the rule was applied.
    """

    item: Item
    weight: Any
    children: list[int]
    pieces: list[Item]


class ProofTable:
    """The steps of the proofs that have been asked for, numbered as they come."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        self._items: list[Item] = []
        self._numbers: dict[Item, int] = {}

    def add(self, item: Item) -> None:
        if item in self._chart.best_hyperedges:
            self._number(item)

    def _number(self, item: Item) -> int:
        if item not in self._numbers:
            self._numbers[item] = len(self._items)
            self._items.append(item)
        return self._numbers[item]

    def steps(self) -> list[ShownStep]:
        """Those of the items that were added, and of all that they need."""
        # The list grows while it is read.
        return [self._step(item) for item in self._items]

    def _step(self, item: Item) -> ShownStep:
        """The pieces of a long rule are put together again, and so are their weights."""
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
        """Then the item's value is the rule's weight, which spares a search of the lexicon for it."""
        if self._chart.best_hyperedges[item].premises or len(item.positions) != 2:
            return False
        return any(premise.relation.name == "word" for premise in rule.premises)


def _is_phrase(item: Item) -> bool:
    labels = item.labels
    return bool(labels) and not isinstance(labels[0], HiddenLabel)

"""The items of a chart as Python objects, with their values and their hyperedges."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from attrs import frozen

from deductive.logic.rules import Item


class Inference(NamedTuple):
    """One application of a rule, by its number, to these premises."""

    rule: int
    premises: tuple[Item, ...]

    @property
    def factors(self) -> tuple[Item | int, ...]:
        return (self.rule, *self.premises)

    def without_facts(self) -> "Inference":
        return Inference(self.rule, tuple(premise for premise in self.premises if not premise.relation.is_input))


@frozen
class Solution:
    """Each item's value and, in a selective semiring, its best way, with the premises that are items.

    Attributes:
        ways, factors: from the interpreter, all the ways of each item; and the value of each item, fact and rule.
        dropped: from the interpreter, the items that pruning dropped, with the log values that they were ranked by.
    """

    values: Mapping[Item, Any]
    best: Mapping[Item, Inference]
    hyperedges: Mapping[Item, Iterable[Inference]] = {}
    factors: Mapping[Item | int, Any] = {}
    dropped: Mapping[Item, float] = {}

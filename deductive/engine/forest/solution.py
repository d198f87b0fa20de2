"""The items of a chart as Python objects, with their values and their hyperedges."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from attrs import frozen

from deductive.logic.rules import Item


class Inference(NamedTuple):
    """One application of a rule, given by its number, to these premises: a hyperedge without its head."""

    rule: int
    premises: tuple[Item, ...]

    @property
    def factors(self) -> tuple[Item | int, ...]:
        """The rule's number and the premises. The product of their values is the hyperedge's value."""
        return (self.rule, *self.premises)

    def without_facts(self) -> "Inference":
        return Inference(self.rule, tuple(premise for premise in self.premises if not premise.relation.is_input))


@frozen
class Solution:
    """Every item of one problem's chart. Only the interpreter fills in the last three attributes.

    Attributes:
        values: the value of each item that is not zero.
        best: in a selective semiring, each item's best hyperedge, without the facts among its premises.
        hyperedges: all the hyperedges of each item.
        factors: the value of each item, fact and rule (by number).
        dropped: the items that pruning dropped, with the log values by which they were ranked.
    """

    values: Mapping[Item, Any]
    best: Mapping[Item, Inference]
    hyperedges: Mapping[Item, Iterable[Inference]] = {}
    factors: Mapping[Item | int, Any] = {}
    dropped: Mapping[Item, float] = {}

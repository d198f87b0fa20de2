"""The best proof of an item, as a flat list for speed or as a tree for people."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any

from attrs import field, frozen

from deductive.engine.interpreter import Way
from deductive.errors import LimitError
from deductive.logic.rules import Item, Relation, Rule

# Empty rules can make a proof exponentially larger than its chart.
MOST_PROOF_STEPS = 5_000_000


class Derivation(ABC):
    """One proof of `root`, in terms of the rules as written."""

    root: Item

    @property
    @abstractmethod
    def ways(self) -> Mapping[Item, Way]:
        """How each item of the proof is proved."""

    @cached_property
    def items(self) -> list[Item]:
        """The proof's items, each before its premises, and these from left to right."""
        ways, pending = self.ways, [self.root]
        found: list[Item] = []
        while pending:
            found.append(pending.pop())
            pending += reversed(ways[found[-1]].premises)
            if len(found) > MOST_PROOF_STEPS:
                raise LimitError(f"the best proof has more than {MOST_PROOF_STEPS:,} steps")
        return found

    def outline(self) -> tuple[list[int], list[tuple[Hashable, ...]]]:
        """For each of `items`, the number of the rule that proves it, and its labels."""
        ways = self.ways
        labels = [tuple(item.fields[k] for k in item.relation.label_fields) for item in self.items]
        return [ways[item].rule for item in self.items], labels


class ChosenWays(Derivation):
    def __init__(self, root: Item, ways: Mapping[Item, Way]) -> None:
        self.root, self._ways = root, ways

    @property
    def ways(self) -> Mapping[Item, Way]:
        return self._ways


@frozen(eq=False, repr=False)
class Proof:
    """An item with the rule that proves it. A fact of an input is a proof with no rule."""

    item: Item
    rule: Rule | None
    _expand: Callable[[Item], tuple[Proof, ...]] = field(alias="expand")

    @property
    def premises(self) -> tuple[Proof, ...]:
        """The proofs of the rule's premises, in the order in which they are written."""
        return self._expand(self.item) if self.rule else ()

    def walk(self) -> Iterator[tuple[int, Proof]]:
        """This proof and all within it, each with its depth, conclusions first."""
        pending = [(0, self)]
        while pending:
            depth, proof = pending.pop()
            yield depth, proof
            pending += [(depth + 1, premise) for premise in reversed(proof.premises)]

    def uses(self, relation: Relation) -> list[tuple[Any, ...]]:
        """The fields of each item or fact of this relation in the proof."""
        return [proof.item.fields for _, proof in self.walk() if proof.item.relation is relation]

    def __str__(self) -> str:
        return "\n".join(f"{'  ' * depth}{proof.item}" for depth, proof in self.walk())

    def __repr__(self) -> str:
        return f"<Proof of {self.item}>"

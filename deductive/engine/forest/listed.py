"""A proof stored as the list of its hyperedges, and its translation into the rules as written."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import Any

from deductive.engine.forest.hypergraph import Node, Reader
from deductive.engine.forest.proofs import Derivation, Outline
from deductive.engine.forest.solution import Inference
from deductive.logic.rules import Item

_origin_of = attrgetter("origin")


class Choice:
    """A node of a proof, with the origin and the children of the hyperedge that proves it there."""

    __slots__ = ("children", "node", "origin")

    def __init__(self, node: Node, origin: Any, children: tuple[Node, ...]) -> None:
        self.node, self.origin, self.children = node, origin, children


class Occurrence(Item):
    """An item at one place in a proof. It equals only itself, as the item may have another subproof elsewhere."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __hash__(self) -> int:
        return id(self)


class ListedDerivation(Derivation):
    """A derivation given by its choices, in preorder. They are translated into items on first use."""

    def __init__(self, reader: Reader, choices: Sequence[Choice]) -> None:
        self._reader, self._choices = reader, choices

    @property
    def root(self) -> Item:  # type: ignore[override]
        return next(reversed(self._with_facts))

    @cached_property
    def _with_facts(self) -> dict[Item, Inference]:
        """Each item's hyperedge, with the facts among its premises. The root comes last."""
        hyperedges: dict[Item, Inference] = {}
        # For each node that waits for its parent: its item, or, for a temporary, its premises with their slots.
        built: list[Any] = []
        for choice in reversed(self._choices):
            rule, facts, slots = self._reader.application(choice.origin)
            premises = list(facts)
            for slot in slots:
                child = built.pop()
                premises += [(slot, child)] if isinstance(child, Item) else child
            if (item := self._reader.item(choice.node)) is None:
                built.append(premises)
            else:
                built.append(Occurrence(*item))
                hyperedges[built[-1]] = Inference(
                    rule, tuple(premise for _, premise in sorted(premises, key=itemgetter(0)))
                )
        return hyperedges

    @cached_property
    def hyperedges(self) -> Mapping[Item, Inference]:
        return {item: hyperedge.without_facts() for item, hyperedge in self._with_facts.items()}

    def premises(self, item: Item) -> tuple[Item, ...]:
        return self._with_facts[item].premises

    def outline(self) -> Outline:
        return self._reader.outline(map(_origin_of, self._choices)) or super().outline()

"""A proof as the list of its edges, and the way from there to the rules as written."""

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
    """A node, and the edge by which a proof has it."""

    __slots__ = ("children", "node", "origin")

    def __init__(self, node: Node, origin: Any, children: tuple[Node, ...]) -> None:
        self.node, self.origin, self.children = node, origin, children


class Occurrence(Item):
    """An item at one place in a proof. Elsewhere in it, the same item may be proved in another way."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __hash__(self) -> int:
        return id(self)


class Listed(Derivation):
    """The choices are in preorder."""

    def __init__(self, reader: Reader, choices: Sequence[Choice]) -> None:
        self._reader, self._choices = reader, choices

    @property
    def root(self) -> Item:  # type: ignore[override]
        return next(reversed(self._whole))

    @cached_property
    def _whole(self) -> dict[Item, Inference]:
        """With facts among the premises. The root comes last."""
        hyperedges: dict[Item, Inference] = {}
        # For each node that waits for its parent: its item, or for a piece of a rule the premises that it has.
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
        return {item: hyperedge.without_facts() for item, hyperedge in self._whole.items()}

    def premises(self, item: Item) -> tuple[Item, ...]:
        return self._whole[item].premises

    def outline(self) -> Outline:
        return self._reader.outline(map(_origin_of, self._choices)) or super().outline()

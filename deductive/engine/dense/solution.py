"""Presents all the items of a dense chart as a `Solution`.

Making a million `Item` objects takes seconds, so an item that is asked for is looked up where it lies instead.
"""

from collections.abc import Callable, ItemsView, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from deductive.engine.dense.evaluation import DenseAnswer
from deductive.engine.dense.geometry import Geometry, Places
from deductive.engine.dense.model import DenseModel
from deductive.engine.dense.reading import items_at
from deductive.engine.forest.solution import Solution
from deductive.logic.rules import Item

Value = TypeVar("Value")


class _OnDemand(Mapping[Item, Value]):
    """A mapping that finds single entries with `one`, and makes them all with `every` only when it must.

    That is when it is iterated over, or when a third of its `size` entries have been asked for.
    """

    def __init__(self, size: int, one: Callable[[Item], Value], every: Callable[[], Mapping[Item, Value]]) -> None:
        self._most_lookups, self._one, self._make_every = size // 3, one, every
        self._known: dict[Item, Value] = {}

    @cached_property
    def _every(self) -> Mapping[Item, Value]:
        self._most_lookups = 0
        return self._make_every()

    def __getitem__(self, item: Item) -> Value:
        if len(self._known) >= self._most_lookups:
            return self._every[item]
        if item not in self._known:
            self._known[item] = self._one(item)
        return self._known[item]

    def __iter__(self) -> Iterator[Item]:
        return iter(self._every)

    def __len__(self) -> int:
        return len(self._every)

    def __bool__(self) -> bool:
        return bool(self._most_lookups or self._every)

    def items(self) -> ItemsView[Item, Value]:
        return self._every.items()


class _Finder:
    """Finds an item's index among the places that were read from a chart."""

    def __init__(self, places: Places, geometry: Geometry) -> None:
        self._places, self._geometry = places, geometry

    def _key(self, slab: Any, row: Any, lane: Any) -> Any:
        return (slab * self._geometry.tables.row_count + row) * (2 * self._geometry.longest + 1) + lane

    @cached_property
    def _sorted(self) -> tuple[Any, Any]:
        keys = self._key(*self._places)
        order = np.argsort(keys, kind="stable")
        return keys[order], order

    def __call__(self, item: Item) -> int:
        """Returns the item's index. Raises `KeyError` if it is not among them."""
        geometry, (keys, order) = self._geometry, self._sorted
        row, store = geometry.tables.row_of[item.relation, item.labels], geometry.tables.plan.store_of[item.relation]
        known = {f"p{k}": position for k, position in enumerate(item.positions)}
        slab, lane = geometry.slab_forms[store.number].evaluate(known), store.layout.lane.evaluate(known)
        number: int = order.item(min(keys.searchsorted(self._key(slab, row, lane)), len(keys) - 1))
        if geometry.item_at(*(column.item(number) for column in self._places)) != item:
            raise KeyError(item)
        return number


def solution_of(model: DenseModel, geometry: Geometry, answer: DenseAnswer) -> Solution:
    """Returns the values of all items, fixed ones included, and their best hyperedges if the answer has proofs."""
    find, fixed, zero, size = _Finder(answer.places, geometry), model.fixed, model.semiring.zero, len(answer.values)

    def value(item: Item) -> Any:
        if (stored := fixed.values[item] if item in fixed.values else answer.values[find(item)]) == zero:
            raise KeyError(item)
        return stored

    def values() -> dict[Item, Any]:
        pairs = zip(items_at(answer.places, geometry), answer.values, strict=True)
        return {**fixed.values, **{item: value for item, value in pairs if value != zero}}

    if (proofs := answer.derivation) is None:
        return Solution(_OnDemand(size, value, values), fixed.best)

    def hyperedge(item: Item) -> Any:
        value(item)  # raises KeyError if it has no proof
        if item in fixed.best:
            return fixed.best[item]
        # The forest's first nodes are the items in their order, without the goal if that has no proof.
        skipped = 1 if answer.values[0] == zero else 0
        return proofs.hyperedge_of(find(item) - skipped)

    return Solution(_OnDemand(size, value, values), _OnDemand(size, hyperedge, lambda: proofs.hyperedges))

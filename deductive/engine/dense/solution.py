"""Every item of a dense chart. A million take seconds to make, so a few are found where they lie instead."""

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
    """Once a third of its entries have been asked for, it makes them all."""

    def __init__(self, size: int, one: Callable[[Item], Value], every: Callable[[], Mapping[Item, Value]]) -> None:
        self._patience, self._one, self._make_every = size // 3, one, every
        self._known: dict[Item, Value] = {}

    @cached_property
    def _every(self) -> Mapping[Item, Value]:
        self._patience = 0
        return self._make_every()

    def __getitem__(self, item: Item) -> Value:
        if len(self._known) >= self._patience:
            return self._every[item]
        if item not in self._known:
            self._known[item] = self._one(item)
        return self._known[item]

    def __iter__(self) -> Iterator[Item]:
        return iter(self._every)

    def __len__(self) -> int:
        return len(self._every)

    def __bool__(self) -> bool:
        return bool(self._patience or self._every)

    def items(self) -> ItemsView[Item, Value]:
        return self._every.items()


class _Finder:
    """An item's place among those that were read."""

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
        """Raises `KeyError`."""
        geometry, (keys, order) = self._geometry, self._sorted
        row, store = geometry.tables.row_of[item.relation, item.labels], geometry.tables.plan.store_of[item.relation]
        known = {f"p{k}": position for k, position in enumerate(item.positions)}
        slab, lane = geometry.slab_forms[store.number].evaluate(known), store.layout.lane.evaluate(known)
        number: int = order.item(min(keys.searchsorted(self._key(slab, row, lane)), len(keys) - 1))
        if geometry.item_at(*(column.item(number) for column in self._places)) != item:
            raise KeyError(item)
        return number


def solution_of(model: DenseModel, geometry: Geometry, reading: DenseAnswer) -> Solution:
    find, fixed, zero, size = _Finder(reading.places, geometry), model.fixed, model.semiring.zero, len(reading.values)

    def value(item: Item) -> Any:
        if (found := fixed.values[item] if item in fixed.values else reading.values[find(item)]) == zero:
            raise KeyError(item)
        return found

    def values() -> dict[Item, Any]:
        pairs = zip(items_at(reading.places, geometry), reading.values, strict=True)
        return {**fixed.values, **{item: value for item, value in pairs if value != zero}}

    if (proofs := reading.derivation) is None:
        return Solution(_OnDemand(size, value, values), fixed.best)

    def hyperedge(item: Item) -> Any:
        value(item)
        # The items that have a proof are the forest's first nodes, in their order.
        return fixed.best[item] if item in fixed.best else proofs.hyperedge_of(find(item) - (reading.values[0] == zero))

    return Solution(_OnDemand(size, value, values), _OnDemand(size, hyperedge, lambda: proofs.hyperedges))

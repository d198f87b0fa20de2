"""The shape of the chart for problems of one size: its slabs, and each slab's lanes."""

import operator
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from deductive.engine.dense.kernel import memory as fields
from deductive.engine.dense.tables import LabelTables
from deductive.engine.inputs.facts import Integers
from deductive.engine.jit.header import Memory
from deductive.engine.plan.layouts import LANE
from deductive.engine.plan.plan import Store
from deductive.errors import LimitError
from deductive.logic.linear import Linear
from deductive.logic.rules import Item
from deductive.logic.sorts import Sort

MOST_SLABS = 20_000_000


class Places(NamedTuple):
    """Items of one problem, as parallel arrays of where they lie in the chart."""

    slab: Integers
    row: Integers
    lane: Integers


class Geometry:
    """The slabs of every store for problems of one size, and the maps between items' positions and their places.

    `stores`, `strides` and most `slab_` arrays are the fields of `kernel.memory.Chart` that have those names.

    Attributes:
        memory: a kernel's memory with those fields set.
        longest: the largest size of any sort of position.
        slab_ranges: for each store, its slabs.
        slab_forms: for each store, an item's slab as a linear form in its positions `p0`, `p1` and so on.
        first_cells: for each store, where its part of `where` begins.
        slab_rows, slab_levels: for each slab, how many rows it has, and its level's index into `level_exponent`.
        item_count: how many items a full chart of one problem would have.
        goal, goal_cell: the goal's place, and its index into `where`.
        most_lanes: the most lanes in any slab of proved items.
    """

    def __init__(self, tables: LabelTables, sizes: Mapping[Sort, int]) -> None:
        self.tables, plan = tables, tables.plan
        self.sizes = {name: sizes[sort] for sort, name in plan.sizes.items()}
        self.longest = max(self.sizes.values(), default=0)
        width = max(len(store.layout.slab) for store in plan.stores)
        self.stores = np.zeros((len(plan.stores), fields.STORE_FIELDS), np.int64)
        self.strides = np.zeros((len(plan.stores), width), np.int64)
        self.slab_ranges: list[slice] = []
        self.slab_forms: list[Linear] = []
        self.first_cells: list[int] = []
        parts: list[tuple[Integers, ...]] = []
        slabs = self.cell_count = self.level_count = 0
        for store, (first_row, rows) in zip(plan.stores, tables.store_rows, strict=True):
            grid, start, lanes = self._slabs(store, sizes)
            shape, count = lanes.shape, lanes.size
            strides = [prod(shape[k + 1 :]) for k in range(len(shape))]
            lowest = [int(axis.flat[0]) if count else 0 for axis in grid]
            origin = -sum(low * stride for low, stride in zip(lowest, strides, strict=True))
            record = self.stores[store.number]
            record[fields.FIRST_ROW], record[fields.ROWS] = first_row, rows
            record[fields.LOWEST_LEVEL], record[fields.HIGHEST_LEVEL] = lowest[0], lowest[0] + shape[0] - 1
            record[fields.FIRST_SLAB], record[fields.LEVEL_SLABS] = slabs, strides[0]
            record[fields.SLAB_ORIGIN] = slabs + origin
            record[fields.CELL_ORIGIN] = self.cell_count + origin * rows - first_row
            record[fields.LEVEL_ORIGIN] = self.level_count - lowest[0]
            self.strides[store.number, : len(shape)] = strides
            coordinates = np.zeros((count, width), np.int64)
            coordinates[:, : len(shape)] = grid.reshape(len(shape), count).T
            cells = self.cell_count - first_row + rows * np.arange(count)
            parts.append((np.full(count, store.number), cells, coordinates, start.ravel(), lanes.ravel()))
            self.slab_forms.append(sum(map(operator.mul, store.layout.slab, strides), Linear((), slabs + origin)))
            self.first_cells.append(self.cell_count)
            self.slab_ranges.append(slice(slabs, slabs + count))
            slabs, self.cell_count = slabs + count, self.cell_count + count * rows
            self.level_count += shape[0]
        columns = map(np.concatenate, zip(*parts, strict=True))
        self.slab_store, self.slab_cells, self.slab_coordinates, self.slab_start, self.slab_lanes = columns
        self.slab_rows = self.stores[self.slab_store, fields.ROWS]
        self.slab_levels = self.stores[self.slab_store, fields.LEVEL_ORIGIN] + self.slab_coordinates[:, 0]
        self.item_count = int(self.slab_rows @ self.slab_lanes)
        self.memory = Memory(fields.CHART)
        names = ["stores", "strides", "slab_store", "slab_cells", "slab_coordinates", "slab_start", "slab_lanes"]
        self.memory.set(sizes=[*self.sizes.values()], coordinates=width, **{n: getattr(self, n) for n in names})
        goal = plan.store_of[plan.program.goal]
        self.goal = self.places(goal, np.array([tables.rows[plan.program.goal].first]), [])
        self.goal_cell = int(self.slab_cells[self.goal.slab[0]] + self.goal.row[0])
        self.most_lanes = int(self.slab_lanes[self.slab_store >= len(plan.axioms)].max(initial=1))

    def _slabs(self, store: Store, sizes: Mapping[Sort, int]) -> tuple[Integers, Integers, Integers]:
        """Returns the coordinates, first lane and number of lanes of a store's slabs, without empty outer levels."""
        box = [sizes[sort] for sort in store.sorts]
        extents = [_extent(form, box) for form in store.layout.slab]
        if prod(high - low + 1 for low, high in extents) > MOST_SLABS:
            raise LimitError(
                f"the items of {store.relations[0].name.partition('.')[0]} have more than {MOST_SLABS:,} "
                "combinations of positions, which is too many for a dense chart: give a shorter input"
            )
        grid = np.indices([high - low + 1 for low, high in extents])
        for axis, (low, _) in zip(grid, extents, strict=True):
            axis += low
        known: dict[str, Any] = self.sizes | dict(zip(store.layout.slab_names, grid, strict=True))
        first, last = (np.full(grid[0].shape, end) for end in _extent(store.layout.lane, box))
        for constraint in store.domain:
            k, rest = constraint.coefficient(LANE), constraint.without(LANE).evaluate(known)
            if k > 0:
                first = np.maximum(first, -(rest // k))
            elif k < 0:
                last = np.minimum(last, rest // -k)
            else:
                last = np.where(rest >= 0, last, -self.longest - 1)
        lanes = np.maximum(last - first + 1, 0)
        used = np.flatnonzero(lanes.reshape(len(lanes), -1).any(axis=1))
        levels = slice(used[0], used[-1] + 1) if len(used) else slice(0)
        return grid[:, levels], np.where(lanes, first, 0)[levels], lanes[levels]

    def places(self, store: Store, rows: Integers, positions: Sequence[Integers]) -> Places:
        """Returns where the items of a store that have these rows and positions lie."""
        known = {f"p{k}": position for k, position in enumerate(positions)}
        zeros = np.zeros(len(rows), np.int64)
        slab, lane = self.slab_forms[store.number].evaluate(known), store.layout.lane.evaluate(known)
        return Places(zeros + slab, rows, zeros + lane)

    def positions(self, store: Store, slab: Integers, lane: Integers) -> list[Integers]:
        """Returns the positions of a store's items at these slabs and lanes, as one array for each position field."""
        known = {LANE: lane} | dict(zip(store.layout.slab_names, self.slab_coordinates[slab].T, strict=False))
        return [position.evaluate(known) for position in store.positions]

    def item_at(self, slab: int, row: int, lane: int) -> Item:
        """Returns the item at one place of the chart."""
        relation = self.tables.row_relations[row]
        store = self.tables.plan.store_of[relation]
        known = {LANE: lane} | dict(zip(store.layout.slab_names, self.slab_coordinates[slab].tolist(), strict=False))
        fields = list(self.tables.row_labels[row])
        for field, position in zip(relation.position_fields, store.positions, strict=True):
            fields.insert(field, position.evaluate(known))
        return Item(relation, tuple(fields))


def _extent(form: Linear, box: Sequence[int]) -> tuple[int, int]:
    """Returns the least and the greatest value of a linear form, when each position is between 0 and its size."""
    ends = [form.coefficient(f"p{k}") * size for k, size in enumerate(box)]
    return sum(min(0, end) for end in ends), sum(max(0, end) for end in ends)

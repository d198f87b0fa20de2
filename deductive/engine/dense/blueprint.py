"""Lays out a chart's arrays in an arena. The layout is the same for all batches of one shape, so it is cached."""

import math
from typing import NamedTuple

import numpy as np

from deductive.engine.backend.encodings import Encoding
from deductive.engine.dense.geometry import Geometry
from deductive.engine.dense.kernel import memory as fields
from deductive.engine.dense.kernel.axioms import NOTE_FIELDS
from deductive.engine.dense.kernel.estimates import ENDS, TILE, WIDTH
from deductive.engine.dense.kernel.pruning import CONTENDER_FIELDS
from deductive.engine.dense.model import DenseModel
from deductive.engine.jit.header import Memory
from deductive.engine.plan.loops import Nest
from deductive.errors import LimitError
from deductive.strategies import CellFilter

# Addresses are 32 bits.
MOST_ELEMENTS = (1 << 31) - (1 << 24)
# The most numbers that a kernel loads at once.
WIDEST_LOAD = 64
# How many layouts a model caches.
MOST_REMEMBERED = 512


class Shape(NamedTuple):
    """Everything about a batch that its chart's layout depends on.

    Attributes:
        count: how many problems it has.
        most_rows: the most rows that each axiom can have; and then, if there are masks, the most that they can.
        filter, noting, keeps_candidates: as in `Batch`.
    """

    geometry: Geometry
    encoding: Encoding
    count: int  # type: ignore[assignment]
    filter: CellFilter | None
    most_rows: tuple[int, ...]
    noting: bool
    keeps_candidates: bool


def blueprint(model: DenseModel, shape: Shape) -> Memory:
    """Returns a kernel's memory for batches of this shape. It lacks only an arena and the batch's own facts."""
    if (memory := model.blueprints.get(shape)) is None:
        if len(model.blueprints) >= MOST_REMEMBERED:
            model.blueprints.clear()
        memory = model.blueprints[shape] = _ChartLayout(model, shape).memory
    return memory


class _ChartLayout:
    """Works out a blueprint, which it leaves in `memory`.

    `values` holds, in order: the row of zeros, the product row, pruning's scratch rows, room for every row that the
    chart could have, and padding for loads that run past the last row.
    """

    def __init__(self, model: DenseModel, shape: Shape) -> None:
        self._model, self._shape, geometry, arithmetic = model, shape, shape.geometry, shape.encoding.arithmetic
        self.memory = memory = model.memory(shape.encoding).copy()
        batch, width, axioms = shape.count * arithmetic.words, arithmetic.width, len(model.plan.axioms)
        self._row_sizes = (geometry.slab_lanes * batch + width - 1) & -width
        # Room for a row over all positions, and for the widest load to start at its last lane.
        self._stride = stride = (geometry.longest + 1) * batch + 2 * WIDEST_LOAD - 1 & -WIDEST_LOAD
        self._regions: dict[str, int] = {}
        self._elements, self._cells = 0, geometry.cell_count
        self._take(stride)  # the row of zeros
        memory.include(geometry.memory)
        memory.set(
            batch=batch, product_at=self._take(stride), choice_stride=stride, **model.axioms.form_fields(geometry)
        )
        twins = self._prepare_pruning(shape.filter) if shape.filter else 0
        room = np.bincount(geometry.slab_store, self._row_sizes * geometry.slab_rows, len(model.plan.stores))
        store_room = [int(elements) for elements in room.tolist()]
        stores = [*range(axioms), model.plan.cell_store.number] if shape.filter else range(axioms)
        fact_room = sum(min(rows * stride, store_room[k]) for k, rows in zip(stores, shape.most_rows, strict=False))
        rows_at = self._take(fact_room + twins + sum(store_room[axioms:]))
        self._take(stride)
        if self._elements > MOST_ELEMENTS:
            raise LimitError(
                f"the chart could have {self._elements:,} items, and the limit is {MOST_ELEMENTS:,}: "
                "give a shorter input, or use fewer labels"
            )
        memory.set(noting=shape.noting, slab_count=len(geometry.slab_start))
        memory.set(rows_at=rows_at, top=rows_at, level_count=geometry.level_count, row_count=model.tables.row_count)
        memory.set(fact_cells=geometry.first_cells[axioms], item_cells=geometry.cell_count, all_cells=self._cells)
        most_hyperedges = 1 + max(map(self._most_hyperedges, model.plan.nests))
        scaled_levels = geometry.level_count if arithmetic.scaled else 0
        levels = dict.fromkeys(("level_exponent", "level_high", "level_low"), scaled_levels)
        rows = dict.fromkeys(("first_level", "last_level", "picks"), model.tables.row_count + 1)
        memory.reserve(
            self._regions
            | levels
            | rows
            | {
                "values": self._elements,
                "exact_facts": fact_room if arithmetic.reads_back else 0,
                "notes": sum(shape.most_rows[:axioms]) * NOTE_FIELDS if shape.noting else 0,
                "latest_note": fact_room if shape.noting else 0,
                "addresses": (most_hyperedges + 1) * model.weighted.arity,
                "hyperedge_lanes": 2 * most_hyperedges,
                "factors": most_hyperedges,
                "shared_factors": 2 * (geometry.longest + 1) + 1,
                "where": self._cells,
                "choices": axioms * stride,
            }
        )

    def _most_hyperedges(self, nest: Nest) -> int:
        """Returns a bound on how many choices of its summed positions one group of a step can have at once.

        If one axiom has all those positions, each choice is a lane in one of its rows, which may give a tighter bound.
        """
        places, summed = self._shape.geometry.longest + 1, {loop.name for loop in nest.inner}
        # Measured from the lane, a position has twice the range.
        bounds: list[int] = [(2 * places if nest.ragged else places) ** len(summed)]
        if nest.ragged:
            return bounds[0]
        for atom in nest.operands:
            store = self._model.plan.store_of[atom.relation]
            by_position = [summed & set(position.names) for position in atom.positions]
            if store.number < len(self._model.plan.axioms) and all({name} in by_position for name in summed):
                bounds.append(places * self._shape.most_rows[store.number])
        return min(bounds)

    def _take(self, elements: int) -> int:
        """Sets aside this many elements of `values`, and returns the address of the first."""
        self._elements += elements
        return self._elements - elements

    def _prepare_pruning(self, chosen: CellFilter) -> int:
        """Sets and reserves pruning's fields. Returns how many elements of `values` its copies of rows may take."""
        model, geometry, store, stride = self._model, self._shape.geometry, self._model.plan.cell_store, self._stride
        slabs, rows = geometry.slab_ranges[store.number], model.tables.store_rows[store.number][1]
        sizes, keep = self._row_sizes[slabs], chosen.keep if chosen.keep < rows else 0
        level_slabs = int(geometry.stores[store.number, fields.LEVEL_SLABS])
        candidates = rows * int(sizes.reshape(-1, level_slabs).sum(axis=1).max(initial=0))
        self.memory.set(
            kept_offset=self._cells - geometry.first_cells[store.number],
            scratch_at=self._take(candidates + stride),
            row_role=model.merit.roles,
            ranking=bool(keep or chosen.ratio),
            keep=keep,
            log_ratio=math.log(chosen.ratio or 1),
        )
        self._regions |= dict.fromkeys(("passed", "cell_items", "cell_sieve", "cell_threshold"), stride) | {
            "candidates": rows + 1,
            "contenders": candidates * CONTENDER_FIELDS,
            "contender_merit": candidates,
            "cell_ranks": stride * max(1, keep),
        }
        if chosen.use_estimate and model.merit.fixed:
            places = (geometry.longest + 1) * self._shape.count + WIDTH - 1 & -WIDTH
            self.memory.include(model.merit.fixed)
            self.memory.set(estimate_places=places)
            self._regions["estimates"] = model.merit.tiles * ENDS * places * TILE + stride
            self._regions["estimate_block"] = TILE * places
        else:
            self.memory.set(estimates=np.zeros(stride, np.float32))
        twins = 2 if self._shape.keeps_candidates else 1
        if self._shape.keeps_candidates:
            self.memory.set(candidate_offset=self.memory.integer("kept_offset") + rows * len(sizes))
        self._cells += twins * rows * len(sizes)
        return twins * rows * int(sizes.sum())

"""One run of a kernel over a batch of problems of one size, and what can be read from its chart."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, frozen

from deductive.engine.arenas import ARENAS
from deductive.engine.columns import ranges
from deductive.engine.dense.geometry import Places
from deductive.engine.dense.model import Model
from deductive.engine.encodings import Encoding, lowest_exponent
from deductive.engine.facts import Integers
from deductive.engine.kernel import memory as fields
from deductive.engine.kernel.estimates import ENDS, TILE
from deductive.engine.kernel.pruning import CONTENDER_FIELDS
from deductive.engine.kernel.scaling import EMPTY
from deductive.engine.problem import Problem
from deductive.errors import LimitError
from deductive.strategies import CellFilter

# Addresses are 32 bits.
MOST_ELEMENTS = (1 << 31) - (1 << 24)
WIDEST_LOAD = 64
FAR_LEVEL = 1 << 30


@frozen
class Batch:
    """Problems of one size, and how to run them.

    Attributes:
        filter: what to keep of each cell; None runs the kernel that cannot prune.
        masks: for each problem, the only items that may enter a cell.
        cancelled: set from another thread to stop the run.
    """

    problems: Sequence[Problem]
    filter: CellFilter | None
    masks: Sequence[Places] | None
    cancelled: threading.Event

    def only(self, numbers: Sequence[int]) -> Batch:
        masks = self.masks and [self.masks[k] for k in numbers]
        return evolve(self, problems=[self.problems[k] for k in numbers], masks=masks)


@contextmanager
def running(model: Model, encoding: Encoding, batch: Batch) -> Iterator[Run]:
    """Fills a chart. It can be read until the block ends."""
    run = Run(model, encoding, batch)
    with ARENAS.lend(run.size) as arena:
        run.fill(arena)
        yield run


class Run:
    def __init__(self, model: Model, encoding: Encoding, batch: Batch) -> None:
        self.model, self.encoding, self.batch = model, encoding, batch
        self.geometry = geometry = model.geometry(batch.problems[0].sizes)
        self.memory = model.weighted.memory(encoding)
        self._count, width = len(batch.problems), encoding.arithmetic.width
        self._row_sizes = (geometry.slab_lanes * self._count + width - 1) & -width
        # Room for a row over all positions, and for the widest load to start at its last lane.
        self._stride = (geometry.longest + 1) * self._count + 2 * WIDEST_LOAD - 1 & -WIDEST_LOAD
        self._regions: dict[str, int] = {}
        self._elements = 0
        self._take(self._stride)  # the row of zeros
        self.memory.include(geometry.memory)
        self.memory.set(batch=self._count, product_at=self._take(self._stride))
        self._cells = geometry.cell_count
        twins = self._prepare_pruning(batch.filter) if batch.filter else 0
        room = np.bincount(geometry.slab_store, self._row_sizes * geometry.slab_rows, len(model.plan.stores))
        store_room = [int(elements) for elements in room.tolist()]
        fact_room = self._prepare_facts(store_room)
        rows_at = self._take(fact_room + twins + sum(store_room[len(model.axioms) :]))
        self.memory.set(rows_at=rows_at, top=rows_at)
        self._take(self._stride)
        if self._elements > MOST_ELEMENTS:
            raise LimitError(f"the chart could have {self._elements:,} items, and the limit is {MOST_ELEMENTS:,}")
        self._regions |= {
            "values": self._elements,
            "exact_facts": fact_room,
            "addresses": geometry.most_ways * model.weighted.arity,
            "factors": geometry.most_ways,
            "where": self._cells,
            "first_level": model.tables.row_count,
            "last_level": model.tables.row_count,
        }
        self.size = sum(self.memory.bytes_for(self._regions))

    def _take(self, elements: int) -> int:
        self._elements += elements
        return self._elements - elements

    def _prepare_pruning(self, chosen: CellFilter) -> int:
        """Returns the room that the survivors' twins may take."""
        model, geometry, store = self.model, self.geometry, self.model.plan.cell_store
        slabs, rows = geometry.slab_ranges[store.number], model.tables.store_rows[store.number][1]
        sizes, keep = self._row_sizes[slabs], chosen.keep if chosen.keep < rows else 0
        level_slabs = int(geometry.stores[store.number, fields.LEVEL_SLABS])
        candidates = rows * int(sizes.reshape(-1, level_slabs).sum(axis=1).max(initial=0))
        self.memory.set(
            kept_offset=self._cells - geometry.first_cells[store.number],
            scratch_at=self._take(candidates + self._stride),
            row_role=model.merit.roles,
            pruned=np.zeros(self._count, np.int64),
            masked=self.batch.masks is not None,
            ranking=bool(keep or chosen.ratio),
            keep=keep,
            log_ratio=math.log(chosen.ratio or 1),
        )
        self._regions |= {
            "candidates": rows + 1,
            "contenders": candidates * CONTENDER_FIELDS,
            "contender_merit": candidates,
            "passed": self._stride,
            "cell_items": self._stride,
            "cell_sieve": self._stride,
            "cell_threshold": self._stride,
            "cell_ranks": self._stride * max(1, keep),
        }
        if chosen.use_estimate and model.merit.fixed:
            self.memory.include(model.merit.fixed)
            self.memory.set(**model.merit.batch_fields(self.batch.problems, geometry))
            self._regions["estimates"] = (
                model.merit.tiles * ENDS * self.memory.integer("estimate_places") * TILE + self._stride
            )
            self._regions["estimate_block"] = TILE * self.memory.integer("estimate_places")
        else:
            self.memory.set(estimates=np.zeros(self._stride, np.float32))
        self._cells += rows * len(sizes)
        return rows * int(sizes.sum())

    def _prepare_facts(self, store_room: Sequence[int]) -> int:
        """Returns the room that the facts' rows may take."""
        geometry, scaled = self.geometry, self.encoding.arithmetic.scaled
        exponents, highs, lows = np.array([[EMPTY], [EMPTY], [-EMPTY]]).repeat(geometry.level_count, axis=1)
        parts: list[tuple[Any, ...]] = [(np.zeros(0, np.int64),) * 5]
        room = 0

        def add(places: Places, problems: Integers | int, values: Any, logs: Any) -> None:
            parts.append((places.slab, places.row, self._offsets(places, problems), values, logs))

        def room_for(number: int, facts: int) -> int:
            return min(facts * self._stride, store_room[number])

        for axiom in self.model.axioms:
            places, problems, logs = axiom.read(self.batch.problems, geometry)
            values, exponent = self.encoding.facts(logs)
            add(places, problems, values, logs)
            room += room_for(axiom.store.number, len(logs))
            if scaled and len(logs):
                levels = geometry.slab_levels[places.slab]
                exponents[levels] = highs[levels] = exponent
                lows[levels] = exponent + lowest_exponent(values)
        self.memory.set(first_mask=sum(len(part[0]) for part in parts))
        for problem, mask in enumerate(self.batch.masks or ()):
            ones = np.full(len(mask.row), self.encoding.arithmetic.one)
            add(mask, problem, ones, ones)
            room += room_for(self.model.plan.cell_store.number, len(ones))
        slab, row, offset, value, log = map(np.concatenate, zip(*parts, strict=True))
        self.memory.set(fact_slab=slab, fact_row=row, fact_offset=offset, fact_value=value, fact_log=log)
        self.memory.set(facts=len(slab), level_exponent=exponents)
        if scaled:
            self.memory.set(level_high=highs, level_low=lows)
        return room

    def fill(self, arena: Any) -> None:
        self.memory.carve(arena, self._regions)
        # The kernel clears the addresses of the items, which lie between those of the facts and of the twins.
        where = self.memory.array("where")
        where[: self.geometry.first_cells[len(self.model.axioms)]] = where[self.geometry.cell_count :] = 0
        self.memory.array("first_level").fill(FAR_LEVEL)
        self.memory.array("last_level").fill(-FAR_LEVEL)
        self.finish("advance")

    def finish(self, entry: str) -> None:
        step = self.model.kernel(self.encoding.arithmetic, self.batch.filter is not None, entry)
        while not step(self.memory.header):
            if self.batch.cancelled.is_set():
                raise CancelledError

    @property
    def reliable(self) -> bool:
        """False if a scaled sum may have underflowed or overflowed."""
        return not self.memory.integer("unreliable")

    @cached_property
    def log_range(self) -> tuple[float, float]:
        """The least and the greatest log weight of any rule or fact, and of one."""
        logs, (low, high) = self.memory.array("fact_log"), self.model.weighted.log_range
        return logs.min(initial=low), logs.max(initial=high)

    @property
    def pruned(self) -> list[int]:
        counts: list[int] = self.memory.array("pruned").tolist() if self.batch.filter else [0] * self._count
        return counts

    def values(self, places: Places, problems: Integers | int) -> list[Any]:
        stored = self._stored(places, problems, 0)
        exponents = self.memory.array("level_exponent")[self.geometry.slab_levels[places.slab]]
        return self.encoding.decode(stored, exponents)

    def _stored(self, places: Places, problems: Integers | int, offset: int) -> Any:
        rows = self.memory.array("where")[self.geometry.slab_cells[places.slab] + places.row + offset]
        stored = self.memory.array("values")[rows + self._offsets(places, problems)]
        return np.where(rows, stored, self.encoding.arithmetic.zero)

    def _offsets(self, places: Places, problems: Integers | int) -> Integers:
        offsets: Integers = (places.lane - self.geometry.slab_start[places.slab]) * self._count + problems
        return offsets

    def live(self, slabs: slice, problem: int, offset: int = 0) -> Places:
        """The items of these slabs that are not zero; with `kept_offset`, those that survived pruning."""
        geometry = self.geometry
        first_rows = geometry.stores[geometry.slab_store[slabs], fields.FIRST_ROW]
        rows, owner = ranges(first_rows, geometry.slab_rows[slabs])
        slab = owner + slabs.start
        made = np.flatnonzero(self.memory.array("where")[geometry.slab_cells[slab] + rows + offset])
        lanes, owner = ranges(geometry.slab_start[slab[made]], geometry.slab_lanes[slab[made]])
        places = Places(slab[made][owner], rows[made][owner], lanes)
        chosen = self._stored(places, problem, offset) != self.encoding.arithmetic.zero
        return Places(*(column[chosen] for column in places))

"""Fills a chart for a batch of problems of one size, and reads values from it."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, frozen

from deductive.engine.backend.encodings import Encoding, Users
from deductive.engine.dense.blueprint import Shape, blueprint
from deductive.engine.dense.geometry import Places
from deductive.engine.dense.kernel import memory as fields
from deductive.engine.dense.model import DenseModel
from deductive.engine.inputs.columns import ranges
from deductive.engine.inputs.facts import Integers
from deductive.engine.inputs.problem import Problem
from deductive.engine.jit.arenas import arena_for
from deductive.engine.jit.arithmetic import USERS_FAILED
from deductive.engine.jit.header import Memory
from deductive.engine.jit.user_functions import failure_in
from deductive.strategies import CellFilter


@frozen
class Batch:
    """Problems of one size, and how to run them.

    Attributes:
        filter: what pruning keeps of each cell; None runs the kernel that cannot prune.
        masks: for each problem, the only items that may enter a cell.
        mask_rows: for each row, the row whose mask applies to it; by default itself.
        cancelled: set from another thread to stop the run.
        noting: whether to record which facts prove each axiom, as hypergraphs and expected counts need.
        keeps_candidates: whether to keep a copy of each cell as it was before pruning.
        lasting: whether the chart must stay readable after the block of `running` ends.
        dropped: if the masks are what an earlier pass's pruning left, how many items that dropped from each problem.
    """

    problems: Sequence[Problem]
    filter: CellFilter | None
    masks: Sequence[Places] | None
    cancelled: threading.Event
    noting: bool = False
    keeps_candidates: bool = False
    lasting: bool = False
    dropped: Sequence[int] | None = None
    mask_rows: Integers | None = None

    def only(self, numbers: Sequence[int]) -> Batch:
        """Returns the batch of just the problems that have these numbers."""
        masks = self.masks and [self.masks[k] for k in numbers]
        dropped = self.dropped and [self.dropped[k] for k in numbers]
        return evolve(self, problems=[self.problems[k] for k in numbers], masks=masks, dropped=dropped)


@contextmanager
def running(model: DenseModel, encoding: Encoding, batch: Batch) -> Iterator[Run]:
    """Fills a chart in a borrowed arena. It can be read until the block ends, or later if the batch is `lasting`."""
    run = Run(model, encoding, batch)
    with arena_for(run.size, batch.lasting) as arena:
        run.fill(arena)
        yield run


class Run:
    """One batch's chart in one encoding. `running` makes it and fills it.

    Attributes:
        size: the bytes of arena that it needs.
        memory: the kernel's memory, once `fill` has been called.
    """

    def __init__(self, model: DenseModel, encoding: Encoding, batch: Batch) -> None:
        self.model, self.encoding, self.batch = model, encoding, batch
        self.geometry = model.geometry(batch.problems[0].sizes)
        self._count, self._words = len(batch.problems), encoding.arithmetic.words
        self._fields, most_rows = model.axioms.fact_fields(batch.problems, encoding)
        if batch.filter:
            self._fields["pruned"] = np.zeros(self._count, np.int64)
            if batch.filter.use_estimate and model.merit.fixed:
                self._fields |= model.merit.batch_fields(batch.problems, self.geometry)
        if batch.masks:
            masks = np.concatenate(
                [np.column_stack([m.slab, m.row, self._offsets(m, k)]) for k, m in enumerate(batch.masks)]
            )
            self._fields |= {"masks": masks, "mask_count": len(masks), "masked": True}
            self._fields["mask_rows"] = (
                np.arange(model.tables.row_count) if batch.mask_rows is None else batch.mask_rows
            )
            most_rows += (len(masks),)
        if isinstance(encoding, Users):
            table = self._fields["users"] = encoding.table()
            # The kernel finds the user's operations through this float, whose bits are the table's address.
            self._fields["modulus"] = np.int64(table.ctypes.data).view(np.float64)
        self._blueprint = blueprint(
            model,
            Shape(self.geometry, encoding, self._count, batch.filter, most_rows, batch.noting, batch.keeps_candidates),
        )
        self.size = self._blueprint.size

    def fill(self, arena: Any) -> None:
        """Runs the forward pass, with the chart in `arena`."""
        self.memory = self._blueprint.placed(arena)
        # Weights beyond float32 are noticed in `log_range`.
        with np.errstate(over="ignore"):
            self.memory.set(**self._fields)
        self.finish("advance", self.memory)
        if isinstance(self.encoding, Users) and self.memory.array("users")[USERS_FAILED]:
            raise failure_in(self.model.semiring)

    def finish(self, entry: str, memory: Memory) -> None:
        """Calls one of the kernel's entry points until it is done. Between calls, Ctrl-C and cancelling take effect."""
        step = self.model.kernel(self.encoding.arithmetic, self.batch.filter is not None, entry)
        while not step(memory.header):
            if self.batch.cancelled.is_set():
                raise CancelledError

    @property
    def reliable(self) -> bool:
        """False if a scaled sum may have underflowed or overflowed."""
        return not self.memory.integer("unreliable")

    @cached_property
    def log_range(self) -> tuple[float, float]:
        """Under Viterbi: the range of the log weights of all rules, table entries and facts, widened to include 0."""
        return self.memory.real("lowest_log"), self.memory.real("highest_log")

    @property
    def pruned(self) -> list[int]:
        """For each problem, how many items pruning dropped."""
        counts = self.memory.array("pruned").tolist() if self.batch.filter else [0] * self._count
        return list(self.batch.dropped or counts)

    def values(self, places: Places, problems: Integers | int, offset: int = 0) -> list[Any]:
        """Returns the semiring's values of the items at these places. `offset` is as for `stored`."""
        return self._decoded(self.stored(places, problems, offset), places.slab)

    def goal_values(self) -> list[Any]:
        """Returns the goal's value in each problem."""
        address = self.memory.array("where").item(self.geometry.goal_cell)
        stored = self.memory.array("values")[address : address + self._count * self._words]
        if isinstance(self.encoding, Users):
            stored = stored.reshape(-1, self._words)
        return self._decoded(stored, self.geometry.goal.slab)

    def _decoded(self, stored: Any, slabs: Integers) -> list[Any]:
        if self.encoding.arithmetic.scaled:
            return self.encoding.decode(stored, self.memory.array("level_exponent")[self.geometry.slab_levels[slabs]])
        # The other encodings ignore the exponents.
        return self.encoding.decode(stored, slabs)

    def stored(self, places: Places, problems: Integers | int, offset: int) -> Any:
        """Returns the kernel's own numbers for the items at these places.

        `offset` is 0 for the chart itself, `kept_offset` for what survived pruning, or `candidate_offset` for what was
        there before pruning.
        """
        rows = self.memory.array("where")[self.geometry.slab_cells[places.slab] + places.row + offset]
        values, addresses = self.memory.array("values"), np.where(rows, rows + self._offsets(places, problems), 0)
        return values[addresses[:, None] + np.arange(self._words) if isinstance(self.encoding, Users) else addresses]

    def _offsets(self, places: Places, problems: Integers | int) -> Integers:
        """Returns how far into its row each item lies."""
        offsets: Integers = (places.lane - self.geometry.slab_start[places.slab]) * self._count + problems
        return offsets * self._words

    def live(self, slabs: slice, problem: int, offset: int = 0) -> Places:
        """Returns the places in these slabs at which a problem has an item. `offset` is as for `stored`."""
        geometry = self.geometry
        first_rows = geometry.stores[geometry.slab_store[slabs], fields.FIRST_ROW]
        rows, owner = ranges(first_rows, geometry.slab_rows[slabs])
        slab = owner + slabs.start
        made = np.flatnonzero(self.memory.array("where")[geometry.slab_cells[slab] + rows + offset])
        lanes, owner = ranges(geometry.slab_start[slab[made]], geometry.slab_lanes[slab[made]])
        places = Places(slab[made][owner], rows[made][owner], lanes)
        stored = self.stored(places, problem, offset).reshape(-1, self._words)
        chosen = (stored != self.memory.array("values")[: self._words]).any(axis=1)
        return Places(*(column[chosen] for column in places))

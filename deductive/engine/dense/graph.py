"""Opens a dense chart as a hypergraph. A kernel lists an item's hyperedges when they are asked for.

A node is the key of a place in the chart (see kernel/listing.py), or a fixed item. An edge's origin is the number of
its hyperedge; for an axiom, it is the numbers of its table entry and its fact.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from deductive.engine.backend.encodings import Encoding, Scaled
from deductive.engine.dense.model import MIXED, PIECE, DenseModel
from deductive.engine.dense.outside import OutOfRange, Outside, Uses
from deductive.engine.dense.run import Batch, Run, running
from deductive.engine.forest.hypergraph import Application, Edge, FixedCounts, Hyperedges, Hypergraph, Node, Reader
from deductive.engine.forest.marginals import Marginals
from deductive.engine.forest.proofs import Outline
from deductive.engine.inputs.facts import Floats, Integers
from deductive.engine.inputs.vocabulary import decoded
from deductive.engine.jit.arithmetic import LOG_SUM, MAX64
from deductive.logic.rules import Item, Relation
from deductive.semirings import VITERBI

Answer = TypeVar("Answer")
FIRST_CAPACITY = 1024
_first, _second = itemgetter(0), itemgetter(1)


def explore(model: DenseModel, batch: Batch, read: Callable[[Hypergraph], Answer]) -> list[Answer]:
    """Fills a batch's chart, and returns what `read` makes of each problem's hypergraph.

    Viterbi runs in float64, which ranking proofs needs. A sum falls back on logarithms if scaled numbers fail.
    """
    if model.semiring is VITERBI:
        return _read_all(model, Encoding(MAX64), batch, read)
    try:
        return _read_all(model, Scaled(), batch, read)
    except OutOfRange:
        if len(batch.problems) == 1:
            return _read_all(model, Encoding(LOG_SUM), batch, read)
    return [explore(model, batch.only([problem]), read)[0] for problem in range(len(batch.problems))]


def _read_all(
    model: DenseModel, encoding: Encoding, batch: Batch, read: Callable[[Hypergraph], Answer]
) -> list[Answer]:
    with running(model, encoding, batch) as run, ExitStack() as stack:
        if not run.reliable:
            raise OutOfRange
        shared = _Shared(run, stack)
        return [
            read(DenseGraph(shared, k, *outcome))
            for k, outcome in enumerate(zip(shared.values, run.pruned, strict=True))
        ]


class _Shared:
    """What the hypergraphs of one batch share: the chart, its backward pass, and the lister of hyperedges."""

    def __init__(self, run: Run, stack: ExitStack) -> None:
        self.run, self.stack, self.uses = run, stack, Uses(run)
        self.stride = run.memory.integer("choice_stride")
        self._outside: Outside | None = None
        self.values: list[float] = run.goal_values()
        # The first problem that has a proof reports the whole batch's fixed counts. One without a proof cannot, since
        # its answer may be replaced by that of a pass which prunes less.
        self.first_proved = next((number for number, value in enumerate(self.values) if value > -math.inf), 0)

    def outside(self, counting: bool = False) -> Outside:
        """Returns the backward pass. It runs on first use, and again if `counting` is first asked for later."""
        if self._outside is None or (counting and not self._outside.counting):
            self._outside = Outside(self.run, self.uses, counting, self.stack)
        return self._outside

    @cached_property
    def lister(self) -> _Lister:
        return _Lister(self.run)


class _Lister:
    """Calls the kernel that lists an item's hyperedges. That happens for each node, so it bypasses `Memory.set`."""

    def __init__(self, run: Run) -> None:
        self._memory, self._width = run.memory.copy(), run.model.weighted.arity + 1
        self._header = self._memory.header
        self._fields = self._header.data
        self._kernel = run.model.kernel(run.encoding.arithmetic, run.batch.filter is not None, "list_hyperedges")
        names = ("wanted", "problem", "sorting", "found_capacity", "found_count")
        self._wanted, self._problem, self._sorting, self._capacity, self._count = map(self._memory.slot, names)
        self._make_room(FIRST_CAPACITY)

    def _make_room(self, capacity: int) -> None:
        self.scores, self.rows = np.empty(capacity + 1), np.empty((capacity + 1) * self._width, np.int64)
        self._memory.set(found_scores=self.scores, found_hyperedges=self.rows)
        self.score_view: Any = self.scores.data
        self.row_view: Any = self.rows.data

    def find(self, problem: int, node: Any, most: int) -> int:
        """Puts a node's `most` best hyperedges into `scores` and `rows`, or all of them for 0. Returns their number."""
        header = self._fields
        header[self._wanted], header[self._problem], header[self._sorting] = node, problem, most
        while True:
            header[self._capacity] = most or len(self.scores) - 1
            self._kernel(self._header)
            count = header[self._count]
            if most or count < len(self.scores):
                return min(count, most or count)
            self._make_room(2 * count)


class DenseGraph(Hypergraph):
    """The hypergraph of one problem, which has this `number` in its batch."""

    def __init__(self, shared: _Shared, number: int, value: float, pruned: int) -> None:
        self._shared, self.number, self.value, self.pruned = shared, number, value, pruned
        run = self.run = shared.run
        self.stack = shared.stack
        self._model, self.program, self.problem = run.model, run.model.plan.program, run.batch.problems[number]
        slab, row = run.geometry.goal.slab.item(), run.geometry.goal.row.item()
        self.root = (slab * run.model.tables.row_count + row) * shared.stride if value > -math.inf else None
        self.reader, self._width = _DenseReader(shared, number), run.model.weighted.arity + 1

    def _edge(self, rows: Any, place: int) -> Edge:
        """Returns the origin and the children of the hyperedge at one place of a listing's `rows`."""
        at, ends = place * self._width, self._model.hyperedge_ends
        if (hyperedge := rows[at]) >= len(ends):
            return (hyperedge - len(ends), rows[at + 1]), ()
        if (end := ends[hyperedge]) > 0:
            return hyperedge, tuple(rows[at + 1 : at + end])
        entries, entry = self._model.entry_of(hyperedge)[1:]
        items = (self._model.tables.fixed_items[column[entry]] for column in entries.fixed_items.values())
        return hyperedge, (*rows[at + 1 : at - end], *items)

    def hyperedges(self, node: Node) -> Hyperedges:
        if isinstance(node, Item):
            return self._model.fixed_graph.hyperedges(node)
        lister = self._shared.lister
        count = lister.find(self.number, node, 0)
        return Hyperedges(
            lister.scores[:count].copy(), partial(self._edge, lister.rows[: count * self._width].copy().data)
        )

    def best_hyperedges(self, node: Node, most: int) -> tuple[list[float], Callable[[int], Edge]]:
        if most > FIRST_CAPACITY or type(node) is not int:
            return super().best_hyperedges(node, most)
        lister = self._shared.lister
        count = lister.find(self.number, node, most)
        return lister.score_view[:count].tolist(), partial(self._edge, lister.row_view[: count * self._width].tolist())

    def item_counts(self, relation: Relation) -> Marginals:
        if relation not in self._model.plan.store_of:
            return Marginals.of(relation, self.problem, {})
        return self._shared.outside().item_counts(relation, self.number)

    def fact_counts(self, relation: Relation) -> Floats:
        return self._shared.outside().fact_counts(relation, self.number)

    def counts_of_uses(self, relation: Relation, uses: Integers, counts: Floats) -> Floats:
        """Returns an input's counts as `fact_counts` would, given counts for some facts by their numbers in `Uses`."""
        every = np.bincount(uses, counts, self._shared.uses.starts[-1]).astype(np.float64)
        return self._shared.uses.arranged(every, relation, self.number)

    def fixed_counts(self) -> FixedCounts | None:
        return self._shared.outside(counting=True).fixed_counts if self.number == self._shared.first_proved else None


class _DenseReader(Reader):
    """Turns the nodes and origins of a `DenseGraph` into items and applications of rules."""

    def __init__(self, shared: _Shared, number: int) -> None:
        run = shared.run
        self._model, self._geometry, self._problem = run.model, run.geometry, run.batch.problems[number]
        self._uses, self._number, self._stride = shared.uses, number, shared.stride

    def item(self, node: Node) -> Item | None:
        if not isinstance(node, int):
            return super().item(node)
        (cell, offset), tables = divmod(node, self._stride), self._model.tables
        slab, row = divmod(cell, tables.row_count)
        if not tables.row_relations[row].is_declared:
            return None
        return self._geometry.item_at(slab, row, offset + self._geometry.slab_start.item(slab))

    def _fact(self, relation: Relation, number: int, is_whole: bool = False) -> Item:
        """Returns an input's fact by its number. If `is_whole`, that counts through a whole array, zeros included."""
        facts: Any = self._problem.facts[relation]
        row = np.array(np.unravel_index(number, facts.shape)) if is_whole else facts.columns[number]
        return Item(relation, decoded(relation.sorts, row[None], self._problem.vocabularies)[0])

    def application(self, origin: Any) -> Application:
        if isinstance(origin, Application):
            return origin
        if isinstance(origin, tuple):
            return self._of_axiom(*origin)
        step, entries, entry = self._model.entry_of(origin)
        facts = tuple(
            (slot, self._fact(atom.relation, entries.facts[slot][entry]))
            for slot, atom in step.fixed
            if atom.relation.is_input
        )
        return Application(step.rule, facts, (*(slot for slot, _ in step.operands), *entries.fixed_items))

    def _of_axiom(self, entry: int, use: int) -> Application:
        """Returns the application that proves an axiom: its fact, and the facts of its table entry."""
        axioms, number = self._model.axioms, bisect_right(self._uses.starts, use) - 1
        axiom, (uses, is_whole) = self._model.plan.axioms[number], self._uses.of(number, self._number)
        columns, entry = axioms.joined[number].columns, entry - axioms.table_starts[number]
        tables = (self._fact(atom.relation, columns[f"#{k}"][entry]) for k, atom in enumerate(axiom.tables))
        facts = (self._fact(axiom.source.relation, use - uses.start, is_whole), *tables)
        return Application(PIECE, tuple(zip(axiom.slots, facts, strict=True)), ())

    def outline(self, origins: Iterable[Any]) -> Outline | None:
        steps = [*filter(None, map(self._model.hyperedge_outlines.get, origins))]
        rules = [*map(_first, steps)]
        return None if MIXED in rules else (rules, [*map(_second, steps)])

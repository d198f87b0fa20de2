"""Prepares what pruning ranks by: which rows compete, and the factors of their outside estimates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deductive.engine.dense.arenas import aligned_zeros
from deductive.engine.dense.geometry import Geometry
from deductive.engine.dense.joins import Table, matching
from deductive.engine.dense.tables import Tables
from deductive.engine.facts import Facts, Floats, Integers, gathered
from deductive.engine.kernel.estimates import ENDS, TILE, WIDTH
from deductive.engine.kernel.pruning import COMPETES, EXEMPT, FOREIGN
from deductive.engine.planning.layouts import LANE
from deductive.engine.problem import Problem
from deductive.errors import OptionError
from deductive.logic.cells import EstimateFactor
from deductive.logic.rules import Relation


class Merit:
    """A factor whose inputs were left out counts as one."""

    def __init__(self, tables: Tables, fixed: Problem) -> None:
        cell, store = tables.plan.program.cell, tables.plan.cell_store
        assert cell is not None
        self._tables, self._fixed, self._item, self._store = tables, fixed, cell.item, store
        rows = tables.rows[cell.item.relation]
        self._first, self._count = tables.store_rows[store.number]
        carried = Table({"#": rows.first + np.arange(len(rows))}, np.zeros(len(rows)))
        self._own = matching(cell.item, list(rows.labels.T), carried, tables.vocabularies)
        self.roles = np.full(tables.row_count, FOREIGN, np.int8)
        self.roles[self._own.columns["#"]] = COMPETES
        if cell.exempt is not None and cell.exempt.relation in fixed.facts:
            self.roles[self._own.join(tables.fixed(cell.exempt)).columns["#"]] = EXEMPT

        given = fixed.facts.keys() | fixed.arrays.keys()
        factors = [f for f in cell.estimate if all(atom.relation in given for atom in (f.table, f.link) if atom)]
        self.has_estimate = bool(factors)
        self._factors = sorted((factor for factor in factors if factor.context), key=self._position)
        self._ends = sorted(set(map(self._position, self._factors)))
        along = [store.positions[end].coefficient(LANE) == 1 or not store.layout.lane.terms for end in self._ends]
        if len(self._ends) > ENDS or not all(along):
            raise OptionError("an estimate can use two positions of an item, which move together within a level")
        self._links = {
            factor.link.relation: (link, link.index(factor.context.label_names), self._summed(factor))
            for factor in self._factors
            if factor.link and factor.context
            for link in [tables.fixed(factor.link)]
        }
        self._fixed_fields = self._pack(factors)

    @property
    def tiles(self) -> int:
        return -(-self._count // TILE)

    def _position(self, factor: EstimateFactor) -> int:
        assert factor.context is not None
        return self._item.position_names.index(factor.context.position_names[0])

    def _summed(self, factor: EstimateFactor) -> str:
        return next(name for name in factor.table.names if name not in self._item.names)

    def _scaled_table(self, factor: EstimateFactor) -> tuple[NDArray[Any], Floats]:
        """By row and context, scaled down by each row's largest; and the logarithms of those."""
        own, names, rows = self._own, factor.table.names, self._own.columns["#"] - self._first
        least = 1.0 if factor.context else 1e-37
        shared = [name for name in names if name in own.columns]
        if (array := self._fixed.arrays.get(factor.table.relation)) is not None:
            by_label = np.moveaxis(array, [names.index(name) for name in shared], range(len(shared)))
            weights = by_label[tuple(own.columns[name] for name in shared)].reshape(len(own), -1)
            largest = weights.max(axis=1, initial=least)
            return weights / largest[:, None], np.log(largest, dtype=np.float64)
        table = self._tables.fixed(factor.table)
        theirs, mine = own.index(shared).pairs([table.columns[name] for name in shared], len(table))
        contexts = table.columns[self._summed(factor)][theirs] if factor.context else theirs * 0
        logs = np.full((len(rows), contexts.max(initial=0) + 1), -np.inf)
        logs[mine, contexts] = table.log_weights[theirs]
        highest = logs.max(axis=1, initial=math.log(least))
        return np.exp(logs - highest[:, None]), highest

    def _pack(self, factors: Sequence[EstimateFactor]) -> dict[str, Any]:
        scaled = {factor: self._scaled_table(factor) for factor in factors}
        self._width = max((table.shape[1] for table, _ in scaled.values()), default=0)
        rows, prior = self._own.columns["#"] - self._first, np.zeros(self._count)
        prior[rows] = sum(largest for _, largest in scaled.values())
        ends = [self._ends.index(self._position(factor)) for factor in self._factors]
        tiled = aligned_zeros((self.tiles, len(self._factors), self._width + 1, TILE))
        by_row = np.zeros((self.tiles * TILE, self._width + 1), np.float32)
        for number, factor in enumerate(self._factors):
            table, largest = scaled[factor]
            # One more context stands for none, at a position where the factor counts as one.
            by_row[rows, : self._width] = 0
            by_row[rows, : table.shape[1]], by_row[rows, -1] = table, np.exp(-largest)
            # The products of an end's factors get both halves of float32's range.
            by_row *= 2.0 ** (100 // ends.count(ends[number]) - 4)
            tiled[:, number] = by_row.reshape(self.tiles, TILE, -1).transpose(0, 2, 1)
        return {
            "estimating": True,
            "estimate_prior": prior,
            "estimate_tables": tiled,
            "context_count": self._width + 1,
            "end_factors": np.searchsorted(ends, range(ENDS + 1)),
        }

    def memory_fields(self, problems: Sequence[Problem], geometry: Geometry) -> dict[str, Any]:
        batch, slabs = len(problems), geometry.slab_ranges[self._store.number]
        positions = geometry.positions(self._store, np.arange(slabs.start, slabs.stop), geometry.slab_start[slabs])
        shifts = np.zeros((slabs.stop - slabs.start, ENDS), np.int32)
        for end, position in enumerate(self._ends):
            shifts[:, end] = positions[position] * batch

        # Factors that read one input at different offsets share its contexts. Each input gets a stretch of places.
        offsets = [factor.context.positions[0].constant for factor in self._factors if factor.context]
        low, high = min([0, *offsets]), max([0, *offsets]) + geometry.longest + 1
        stretches: dict[tuple[Relation | None, Relation], int] = {}
        parts, origins = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))], []
        for factor, offset in zip(self._factors, offsets, strict=True):
            assert factor.context is not None
            source = (factor.link.relation if factor.link else None, factor.context.relation)
            if source not in stretches:
                stretches[source] = (len(stretches) * (high - low) - low) * batch
                places, contexts, log_weights = self._contexts(*source, problems, high)
                parts.append((places + stretches[source], contexts, log_weights))
            origins.append(stretches[source] + offset * batch)
        places, contexts, log_weights = map(np.concatenate, zip(*parts, strict=True))
        largest = np.full(len(stretches) * (high - low) * batch + WIDTH, -np.inf)
        np.maximum.at(largest, places, log_weights)
        lacking = np.flatnonzero(largest == -np.inf)
        weights = np.concatenate([np.exp(log_weights - largest[places]), np.ones(len(lacking))])
        contexts = np.concatenate([contexts, np.full(len(lacking), self._width)])
        places = np.concatenate([places, lacking])
        order = np.argsort(places, kind="stable")
        return self._fixed_fields | {
            "estimate_places": (geometry.longest + 1) * batch + WIDTH - 1 & -WIDTH,
            "estimate_ready": np.zeros(self.tiles, np.int8),
            "estimate_shift": shifts,
            "factor_contexts": origins,
            "context_starts": places[order].searchsorted(np.arange(len(largest) + 1)),
            "context_ids": contexts[order],
            "context_weights": weights[order],
        }

    def _contexts(
        self, link: Relation | None, relation: Relation, problems: Sequence[Problem], end: int
    ) -> tuple[Integers, Integers, Floats]:
        """For each context before position `end`: its place in a row, its label, and its log weight."""
        nothing = Facts(np.zeros((0, 2), np.int64), np.zeros(0))
        columns, log_weights, owners = gathered([problem.facts.get(relation, nothing) for problem in problems])
        places = columns[:, relation.position_fields[0]] * len(problems) + owners
        contexts = columns[:, relation.label_fields[0]]
        if link is not None:
            table, index, name = self._links[link]
            mine, theirs = index.pairs([contexts], len(contexts))
            places, contexts = places[mine], table.columns[name][theirs]
            log_weights = log_weights[mine] + table.log_weights[theirs]
        usable = np.flatnonzero((places < end * len(problems)) & (contexts < self._width))
        return places[usable], contexts[usable], log_weights[usable]

"""Prepares what pruning ranks by: which rows compete, and the factors of their outside estimates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deductive.engine.dense.axioms import gathered
from deductive.engine.dense.encodings import Encoding
from deductive.engine.dense.geometry import Geometry
from deductive.engine.dense.joins import MISSING, Table, matching
from deductive.engine.dense.tables import Tables
from deductive.engine.facts import Floats, Integers
from deductive.engine.kernel.pruning import COMPETES, EXEMPT, FOREIGN
from deductive.engine.planning.layouts import LANE
from deductive.engine.problem import Problem
from deductive.errors import InputError, OptionError
from deductive.logic.cells import EstimateFactor


class Merit:
    """Without all of the estimate's fixed inputs there are no factors, and merit is the value alone."""

    def __init__(self, tables: Tables, fixed: Problem) -> None:
        cell, store = tables.plan.program.cell, tables.plan.cell_store
        assert cell is not None
        self._tables, self._item, self._store = tables, cell.item, store
        rows = tables.rows[cell.item.relation]
        carried = Table({"#": rows.first + np.arange(len(rows))}, np.zeros(len(rows)))
        own = matching(cell.item, list(rows.labels.T), carried, tables.vocabularies)
        self.roles = np.full(tables.row_count, FOREIGN, np.int8)
        self.roles[own.columns["#"]] = COMPETES
        if cell.exempt is not None and cell.exempt.relation in fixed.facts:
            self.roles[own.join(tables.fixed(cell.exempt)).columns["#"]] = EXEMPT
        needed = (atom.relation for factor in cell.estimate for atom in (factor.table, factor.link) if atom)
        self.factors = cell.estimate if all(relation in fixed.facts for relation in needed) else ()
        self._links = {
            factor: (link := tables.fixed(factor.link), link.index(factor.context.label_names))
            for factor in self.factors
            if factor.link and factor.context
        }
        self._log_tables = self._dense_tables(own)
        self._encoded: dict[Encoding, Any] = {}
        for factor in self.factors:
            position = store.positions[self._position(factor)] if factor.context else None
            if position is not None and store.layout.lane.terms and position.coefficient(LANE) != 1:
                raise OptionError(f"the estimate cannot use {factor.context}: cells of a level do not run along it")

    def _position(self, factor: EstimateFactor) -> int:
        assert factor.context is not None
        return self._item.position_names.index(factor.context.position_names[0])

    def _summed(self, factor: EstimateFactor) -> str:
        return next(name for name in factor.table.names if name not in self._item.names)

    def _dense_tables(self, own: Table) -> Floats:
        """By row, factor and context."""
        first, count = self._tables.store_rows[self._store.number]
        parts = []
        for factor in self.factors:
            table = self._tables.fixed(factor.table)
            shared = [name for name in table.columns if name in own.columns]
            theirs, mine = own.index(shared).pairs([table.columns[name] for name in shared], len(table))
            contexts = table.columns[self._summed(factor)][theirs] if factor.context else theirs * 0
            parts.append((own.columns["#"][mine] - first, contexts, table.log_weights[theirs]))
        width = 1 + max((int(contexts.max(initial=0)) for _, contexts, _ in parts), default=0)
        dense = np.full((count, len(parts), width), -np.inf)
        for number, (rows, contexts, log_weights) in enumerate(parts):
            dense[rows, number, contexts] = log_weights
        return dense

    def memory_fields(
        self, encoding: Encoding, problems: Sequence[Problem], geometry: Geometry, stride: int
    ) -> dict[str, Any]:
        """`stride` is the room for a row over every position of every problem."""
        if encoding not in self._encoded:
            self._encoded[encoding] = encoding.weights(self._log_tables).astype(encoding.arithmetic.dtype)
        width, slabs = self._log_tables.shape[2], geometry.slab_ranges[self._store.number]
        found = [self._contexts(factor, problems, geometry) for factor in self.factors]
        live = [np.flatnonzero(np.bincount(contexts)) for contexts, _, _ in found]
        shape = (len(found), max(map(len, live), default=0))
        ids, values = np.zeros(shape, np.int32), np.full((*shape, stride), encoding.arithmetic.zero)
        shifts = np.zeros((slabs.stop - slabs.start, len(found)), np.int32)
        positions = geometry.positions(self._store, np.arange(slabs.start, slabs.stop), geometry.slab_start[slabs])
        for number, (factor, (contexts, places, log_weights)) in enumerate(zip(self.factors, found, strict=True)):
            ids[number, : len(live[number])] = live[number]
            cells = live[number].searchsorted(contexts) * stride + places
            np.maximum.at(values[number].reshape(-1), cells, encoding.weights(log_weights))
            if factor.context is not None:
                shifts[:, number] = positions[self._position(factor)]
        return {
            "estimate_factors": len(found),
            "estimate_tables": self._encoded[encoding],
            "estimate_shift": shifts,
            "context_count": width,
            "live_contexts": shape[1],
            "context_ids": ids,
            "contexts": values,
        }

    def _contexts(
        self, factor: EstimateFactor, problems: Sequence[Problem], geometry: Geometry
    ) -> tuple[Integers, Integers, Floats]:
        """Each context fact's label, its place in a row, and its log weight."""
        if factor.context is None:
            places = np.arange((geometry.longest + 1) * len(problems))
            return places * 0, places, np.zeros(len(places))
        relation = factor.context.relation
        if any(relation not in problem.facts for problem in problems):
            raise InputError(f"the estimate needs the input {relation}")
        columns, log_weights, owners = gathered([problem.facts[relation] for problem in problems])
        positions, contexts = columns[:, relation.position_fields[0]], columns[:, relation.label_fields[0]]
        places = np.where(positions <= geometry.longest, positions * len(problems) + owners, MISSING)
        if factor.link is not None:
            link, index = self._links[factor]
            mine, theirs = index.pairs([contexts], len(contexts))
            contexts = link.columns[self._summed(factor)][theirs]
            places, log_weights = places[mine], log_weights[mine] + link.log_weights[theirs]
        usable = np.flatnonzero((places != MISSING) & (contexts < self._log_tables.shape[2]))
        return contexts[usable], places[usable], log_weights[usable]

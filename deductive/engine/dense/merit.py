"""Prepares what pruning ranks items by: which rows compete, and the factors of their outside estimates.

kernel/pruning.py and kernel/estimates.py use the fields that are made here.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deductive.engine.dense.geometry import Geometry
from deductive.engine.dense.kernel.estimates import ENDS, TILE, WIDTH
from deductive.engine.dense.kernel.memory import CHART
from deductive.engine.dense.kernel.pruning import COMPETES, EXEMPT, FOREIGN
from deductive.engine.dense.tables import LabelTables
from deductive.engine.inputs.columns import Table, matching
from deductive.engine.inputs.facts import Floats, Tokens, gathered
from deductive.engine.inputs.problem import Problem
from deductive.engine.jit.arenas import aligned_zeros
from deductive.engine.jit.header import Memory
from deductive.engine.plan.layouts import LANE
from deductive.engine.plan.plan import Plan
from deductive.logic.cells import EstimateFactor


def _given_factors(plan: Plan, inputs: Problem) -> list[EstimateFactor]:
    """Returns the factors of the cell's estimate whose fixed inputs were all given."""
    assert plan.program.cell is not None
    given = inputs.facts.keys() | inputs.arrays.keys()
    factors = plan.program.cell.estimate
    return [f for f in factors if all(atom.relation in given for atom in (f.table, f.link) if atom)]


def estimate_suits_vectors(plan: Plan, inputs: Problem) -> bool:
    """Whether the cell's estimate uses at most two positions, and each of them advances with the lanes of a row."""
    assert plan.program.cell is not None
    names, store = plan.program.cell.item.position_names, plan.cell_store
    ends = {names.index(f.context.position_names[0]) for f in _given_factors(plan, inputs) if f.context}
    advance = all(store.positions[end].coefficient(LANE) == 1 for end in ends)
    return len(ends) <= ENDS and (advance or not store.layout.lane.terms)


class Merit:
    """The rows' roles in pruning, and the tables of the cell's outside estimate.

    A factor counts as one if its inputs were left out, and at a position that has no context.

    Attributes:
        roles: for each row, COMPETES, EXEMPT or FOREIGN.
        tiles: how many tiles of labels the cell's rows make.
        fixed: the estimate's part of a kernel's memory; None if there is no estimate.
    """

    def __init__(self, tables: LabelTables, inputs: Problem) -> None:
        cell, store = tables.plan.program.cell, tables.plan.cell_store
        assert cell is not None
        self._tables, self._arrays, self._item, self._store = tables, inputs.arrays, cell.item, store
        rows = tables.rows[cell.item.relation]
        self._first, count = tables.store_rows[store.number]
        self.tiles = -(-count // TILE)
        carried = Table({"#": rows.first + np.arange(len(rows))}, np.zeros(len(rows)))
        self._cell_rows = matching(cell.item, list(rows.labels.T), carried, tables.vocabularies)
        self.roles = np.full(tables.row_count, FOREIGN, np.int8)
        self.roles[self._cell_rows.columns["#"]] = COMPETES
        if cell.exempt is not None and cell.exempt.relation in inputs.facts:
            self.roles[self._cell_rows.join(tables.fixed(cell.exempt)).columns["#"]] = EXEMPT

        # A strategy that needs an estimate which does not suit runs on the agenda.
        factors = _given_factors(tables.plan, inputs) if estimate_suits_vectors(tables.plan, inputs) else []
        self._factors = sorted((factor for factor in factors if factor.context), key=self._position)
        self._ends = sorted(set(map(self._position, self._factors)))
        contexts = [factor.context for factor in self._factors if factor.context]
        self._sources = list(dict.fromkeys(context.relation for context in contexts))
        self._offsets = [(self._sources.index(c.relation), c.positions[0].constant) for c in contexts]
        self._no_word = max(map(len, tables.vocabularies.values()), default=0)
        self.fixed = self._pack(factors) if factors else None

    def _position(self, factor: EstimateFactor) -> int:
        """Returns which of the item's positions a factor looks at."""
        assert factor.context is not None
        return self._item.position_names.index(factor.context.position_names[0])

    def _summed(self, factor: EstimateFactor) -> str:
        """Returns the variable of a factor's table that is summed over: its context."""
        return next(name for name in factor.table.names if name not in self._item.names)

    def _scaled_table(self, factor: EstimateFactor) -> tuple[NDArray[Any], Floats]:
        """Returns a factor's weights by row and context, each row divided by its largest; and the divisors' logs."""
        rows, names = self._cell_rows, factor.table.names
        least = 1.0 if factor.context else 1e-37
        shared = [name for name in names if name in rows.columns]
        if (array := self._arrays.get(factor.table.relation)) is not None:
            by_label = np.moveaxis(array, [names.index(name) for name in shared], range(len(shared)))
            weights = by_label[tuple(rows.columns[name] for name in shared)].reshape(len(rows), -1)
            largest = weights.max(axis=1, initial=least)
            return weights / largest[:, None], np.log(largest, dtype=np.float64)
        table = self._tables.fixed(factor.table)
        facts, matched = rows.index(shared).pairs([table.columns[name] for name in shared], len(table))
        contexts = table.columns[self._summed(factor)][facts] if factor.context else np.zeros_like(facts)
        logs = np.full((len(rows), contexts.max(initial=0) + 1), -np.inf)
        logs[matched, contexts] = table.log_weights[facts]
        highest = logs.max(axis=1, initial=math.log(least))
        return np.exp(logs - highest[:, None]), highest

    def _pack(self, factors: Sequence[EstimateFactor]) -> Memory:
        """Lays out the factors' tables by tile. The rows' divisors go into the labels' priors."""
        scaled = {factor: self._scaled_table(factor) for factor in factors}
        # An extra last context is for positions that have none.
        width = 1 + max(table.shape[1] for table, _ in scaled.values())
        rows, prior = self._cell_rows.columns["#"] - self._first, np.zeros(self.tiles * TILE)
        prior[rows] = sum(largest for _, largest in scaled.values())
        ends = [self._ends.index(self._position(factor)) for factor in self._factors]
        tiled = aligned_zeros((self.tiles, len(self._factors), width, TILE))
        for number, factor in enumerate(self._factors):
            by_row, (table, largest) = np.zeros((self.tiles * TILE, width), np.float32), scaled[factor]
            by_row[rows, : table.shape[1]], by_row[rows, -1] = table, np.exp(-largest)
            # Scaled up, so that the product of an end's factors can use float32's range above one too.
            by_row *= 2.0 ** (100 // ends.count(ends[number]) - 4)
            tiled[:, number] = by_row.reshape(self.tiles, TILE, width).transpose(0, 2, 1)
        memory = Memory(CHART, np.float32)
        memory.set(estimating=True, estimate_prior=prior, estimate_tables=tiled, context_count=width)
        memory.set(end_factors=np.searchsorted(ends, range(ENDS + 1)), **self._links(width - 1))
        return memory

    def _links(self, no_context: int) -> dict[str, Any]:
        """Returns the fields that link each word to weighted contexts. Without a link table, a word is its context."""
        relations = [factor.link and factor.link.relation for factor in self._factors]
        distinct, words = list(dict.fromkeys(relations)), self._no_word + 1
        parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
        for number, relation in enumerate(distinct):
            factor = self._factors[relations.index(relation)]
            if factor.link and factor.context:
                link = self._tables.fixed(factor.link)
                link = link.take(np.flatnonzero(link.columns[self._summed(factor)] < no_context))
                word, context = (link.columns[factor.context.label_names[0]], link.columns[self._summed(factor)])
                log_weights = link.log_weights
            else:
                word, context, log_weights = (np.arange(no_context), np.arange(no_context), np.zeros(no_context))
            largest = np.full(words, -np.inf)
            np.maximum.at(largest, word, log_weights)
            lacking = np.flatnonzero(largest == -np.inf)
            parts.append((word + number * words, context, np.exp(log_weights - largest[word])))
            parts.append((lacking + number * words, np.full(len(lacking), no_context), np.ones(len(lacking))))
        word, context, weights = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(word, kind="stable")
        return {
            "factor_link": [distinct.index(relation) * words for relation in relations],
            "link_starts": word[order].searchsorted(np.arange(len(distinct) * words + 1)),
            "link_contexts": context[order],
            "link_weights": weights[order],
        }

    def batch_fields(self, problems: Sequence[Problem], geometry: Geometry) -> dict[str, Any]:
        """Returns the fields that hold a batch's context words. Of several at one position, the heaviest counts."""
        batch, slabs = len(problems), geometry.slab_ranges[self._store.number]
        positions = geometry.positions(self._store, np.arange(slabs.start, slabs.stop), geometry.slab_start[slabs])
        shifts = np.zeros((slabs.stop - slabs.start, ENDS), np.int32)
        for end, position in enumerate(self._ends):
            shifts[:, end] = positions[position] * batch

        offsets = [0, *(offset for _, offset in self._offsets)]
        before, end = -min(offsets), max(offsets) + geometry.longest + 1
        words = np.full((len(self._sources), before + end + WIDTH, batch), self._no_word, np.int32)
        for source, relation in zip(words, self._sources, strict=True):
            for number, facts in enumerate(problem.facts.get(relation) for problem in problems):
                if isinstance(facts, Tokens):
                    source[before : before + min(end, len(facts.ids)), number] = facts.ids[:end]
                elif facts is not None:
                    columns, log_weights, _ = gathered([facts])
                    fields = [*relation.label_fields, *relation.position_fields]
                    for word, position in columns[np.argsort(log_weights, kind="stable")][:, fields].tolist():
                        source[before + min(position, end), number] = word
        return {
            "estimate_ready": np.zeros(self.tiles, np.int8),
            "estimate_shift": shifts,
            "context_words": np.minimum(words, self._no_word),
            "factor_words": [(source * words.shape[1] + before + offset) * batch for source, offset in self._offsets],
        }

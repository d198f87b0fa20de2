"""Prunes the cells of a search on the agenda. It keeps the same items as the dense back end.

The kernel pauses whenever only items that wait for pruning are left, and lists those of the lowest level. They are
ranked here by *merit*, the log value plus the log estimate, and the survivors are released to be popped.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from deductive.engine.agenda.evaluation import ENCODINGS, Evaluator
from deductive.engine.agenda.judging import UserFunction
from deductive.engine.agenda.kernel.records import KEY
from deductive.engine.agenda.model import AgendaModel
from deductive.engine.agenda.search import Search
from deductive.engine.inputs.columns import MISSING, Index
from deductive.engine.inputs.facts import Floats, Integers
from deductive.engine.inputs.problem import Problem
from deductive.engine.jit.tolerances import BEAM_ROUNDING
from deductive.logic.cells import EstimateFactor
from deductive.logic.rules import Atom
from deductive.semirings import Semiring
from deductive.strategies import CellFilter

# A factor of zero counts as this, so that the items which have it are still ranked by their values.
LEAST_FACTOR = 1e-37


class DroppedItems(NamedTuple):
    """The records that pruning dropped, their log values, and how many events a trace had when each was dropped."""

    records: Integers
    values: Floats
    times: Integers

    @staticmethod
    def none() -> "DroppedItems":
        return DroppedItems(np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64))


class _Factor:
    """One factor of a cell's estimate: `table[labels…, c] * link[c, w] * context[w, position]`, summed over `c`.

    The table is held as a matrix, with a row for each combination of labels that it has and a column for each `c`. A
    last row of zeros serves all other labels.
    """

    def __init__(self, factor: EstimateFactor, item: Atom, inputs: Problem) -> None:
        self._factor, self._item = factor, item
        table = factor.table
        of_item = [k for k, name in enumerate(table.names) if name in item.names]
        self._fields = [item.names.index(table.names[k]) for k in of_item]
        columns, weights = _facts(table, inputs)
        summed = [k for k in range(len(table.names)) if k not in of_item]
        contexts = columns[:, summed[0]] if summed else np.zeros(len(columns), np.int64)
        self._rows = Index(list(columns[:, of_item].T), len(columns))
        self._matrix = np.zeros((len(self._rows.counts) + 1, contexts.max(initial=0) + 1))
        self._matrix[self._rows.numbers, contexts] = weights
        if factor.link and factor.context:
            columns, weights = _facts(factor.link, inputs)
            word = factor.link.names.index(factor.context.label_names[0])
            self._link = columns[:, word], columns[:, 1 - word], weights

    def by_position(self, problem: Problem) -> Floats:
        """Returns the log of the factor in this problem, for each row of the matrix and each position."""
        context, fits = self._factor.context, np.ones((len(self._matrix), max(problem.sizes.values(), default=0) + 1))
        if context is None:
            fits *= self._matrix
        elif context.relation in problem.facts:
            columns, weights = _facts(context, problem)
            fields = [*context.relation.label_fields, *context.relation.position_fields]
            heaviest = {
                position: word for word, position in columns[weights.argsort(kind="stable")][:, fields].tolist()
            }
            for position in range(fits.shape[1]):
                word = heaviest.get(position + context.positions[0].constant, MISSING)
                if self._factor.link:
                    words, contexts, weights = self._link
                else:  # each word is its own class
                    words, contexts, weights = np.array([word]), np.array([word]), np.ones(1)
                chosen = (words == word) & (contexts >= 0) & (contexts < self._matrix.shape[1])
                if chosen.any():
                    fits[:, position] = self._matrix[:, contexts[chosen]] @ weights[chosen] / weights[chosen].max()
        return np.log(np.maximum(fits, LEAST_FACTOR))

    def of(self, fields: Integers, fits: Floats) -> Floats:
        """Returns the log of the factor for the items that have these fields. `fits` comes from `by_position`."""
        rows, context = self._rows.find(list(fields[:, self._fields].T), len(fields)), self._factor.context
        log_factors: Floats = fits[rows, fields[:, self._item.names.index(context.position_names[0])] if context else 0]
        return log_factors


def _facts(atom: Atom, problem: Problem) -> tuple[Integers, Floats]:
    """Returns the fields and the weights of an input's facts, whether it was given as facts or as an array."""
    if (array := problem.arrays.get(atom.relation)) is not None:
        return np.argwhere(array), array[array != 0]
    facts = problem.facts[atom.relation]
    return facts.columns, np.exp(facts.log_weights)


class Pruner:
    """Runs recording searches with pruning. `passes` has every filter that the strategy may ask for."""

    def __init__(self, model: AgendaModel, passes: Sequence[CellFilter], ranked_by: Semiring[Any]) -> None:
        cell, inputs = model.program.cell, model.inputs
        assert cell is not None
        self._model, self._item = model, cell.item
        given = inputs.facts.keys() | inputs.arrays.keys()
        usable = [f for f in cell.estimate if all(atom.relation in given for atom in (f.table, f.link) if atom)]
        wanted = any(keep.use_estimate for keep in passes)
        self._factors = [_Factor(factor, cell.item, inputs) for factor in usable if wanted]
        self._exempt: tuple[Index, list[int]] | None = None
        if cell.exempt is not None and cell.exempt.relation in given:
            columns, _ = _facts(cell.exempt, inputs)
            self._exempt = Index(list(columns.T), len(columns)), [*map(cell.item.names.index, cell.exempt.names)]
        self._filters = {keep.test: UserFunction(keep.test, model, in_cell=True) for keep in passes if keep.test}
        self._encoding = ENCODINGS[ranked_by]

    def run(self, search: Search, evaluator: Evaluator, keep: CellFilter) -> DroppedItems:
        """Runs the search to its end, pruning each level in turn, and returns the items that were dropped."""
        model, memory, relation = self._model, search.memory, self._item.relation
        family, levels, is_recursive = model.cell_levels
        memory.set(tag_role=model.roles(waiting=family), tag_level=levels)
        if keep.test:
            memory.set(**self._filters[keep.test].fields(search.problem))
        coefficients = levels[model.tags[relation], 1:]
        highest = sum(
            max(0, coefficients[k]) * search.problem.sizes[relation.sorts[k]] for k in relation.position_fields
        )
        fits = [(factor, factor.by_position(search.problem)) for factor in self._factors if keep.use_estimate]
        dropped = [DroppedItems.none()]
        for _ in search.pauses("search"):
            listed = search.listed
            fields = search.records[listed, KEY + 1 : KEY + 1 + len(relation.sorts)]
            competes = search.records[listed, KEY] == model.tags[relation]
            if self._exempt:
                exempt, exempt_fields = self._exempt
                labels = fields[competes][:, exempt_fields]
                competes[competes] = exempt.find(list(labels.T), len(labels)) == MISSING
            # The last cells, such as that of the whole sentence, are not pruned.
            if competes.any() and not (is_recursive and memory.integer("level") == highest):
                rivals, fields = listed[competes], fields[competes]
                values = evaluator.numbers(rivals, self._encoding)
                merit = values + sum(factor.of(fields, table) for factor, table in fits)
                # The rules that stay within the cell may yet add to these values.
                evaluator.forget(rivals)
                lost = ~self._survivors(search, rivals, fields, merit, keep)
                losers = rivals[lost]
                dropped.append(DroppedItems(losers, values[lost], np.full(len(losers), memory.integer("event_count"))))
                memory.array("first_edge")[losers] = memory.array("state")[losers] = 0
                listed = np.setdiff1d(listed, losers, assume_unique=True)
            search.set_listed(listed)
            memory.set(released=len(listed))
        evaluator.forget()
        return DroppedItems(*map(np.concatenate, zip(*dropped, strict=True)))

    def _survivors(self, search: Search, rivals: Integers, fields: Integers, merit: Floats, keep: CellFilter) -> Any:
        """Returns a Boolean array that says which of the rivals the filter keeps. Ties go by the order of labels."""
        relation = self._item.relation
        positions = fields[:, list(relation.position_fields)]
        labels = np.delete(fields, relation.position_fields, axis=1)
        order = np.lexsort([*labels.T[::-1], -merit, *positions.T])
        # In that order: whether each item begins a cell, and where its cell begins.
        begins = np.append(True, np.diff(positions[order], axis=0).any(axis=1))
        first = np.flatnonzero(begins)[begins.cumsum() - 1]
        best, rank = np.empty((2, len(order)))
        best[order], rank[order] = merit[order[first]], np.arange(len(order)) - first
        if keep.test:
            search.set_listed(rivals)
            search.memory.set(judged=np.column_stack([merit, best, rank]))
            search.finish("judge")
            return search.memory.array("judged")[:, 0] != 0
        if keep.keep:
            return rank < keep.keep
        return merit >= best + math.log(keep.ratio) - BEAM_ROUNDING * (1 + abs(best))

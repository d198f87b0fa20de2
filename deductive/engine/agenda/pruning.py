"""Prunes the cells of a level, whenever the agenda has nothing lower. It keeps what the dense back end keeps."""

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

# An estimate of zero would rank items by nothing but their labels.
LEAST_FIT = 1e-37


class DroppedItems(NamedTuple):
    """The items that pruning dropped, their values, and how many events a trace had by then."""

    records: Integers
    values: Floats
    times: Integers

    @staticmethod
    def none() -> "DroppedItems":
        return DroppedItems(np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64))


class _Factor:
    """One factor of an estimate, as a matrix from the combinations of labels that it knows to its contexts."""

    def __init__(self, factor: EstimateFactor, item: Atom, inputs: Problem) -> None:
        self._factor, self._item = factor, item
        table = factor.table
        own = [k for k, name in enumerate(table.names) if name in item.names]
        self._fields = [item.names.index(table.names[k]) for k in own]
        columns, weights = _facts(table, inputs)
        summed = [k for k in range(len(table.names)) if k not in own]
        contexts = columns[:, summed[0]] if summed else np.zeros(len(columns), np.int64)
        self._rows = Index(list(columns[:, own].T), len(columns))
        self._matrix = np.zeros((len(self._rows.counts) + 1, contexts.max(initial=0) + 1))
        self._matrix[self._rows.numbers, contexts] = weights
        if factor.link and factor.context:
            columns, weights = _facts(factor.link, inputs)
            word = factor.link.names.index(factor.context.label_names[0])
            self._link = columns[:, word], columns[:, 1 - word], weights

    def by_position(self, problem: Problem) -> Floats:
        """The log of the factor, by row and position."""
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
                words, contexts, weights = self._link if self._factor.link else (np.array([word]),) * 2 + (np.ones(1),)
                chosen = (words == word) & (contexts >= 0) & (contexts < self._matrix.shape[1])
                if chosen.any():
                    fits[:, position] = self._matrix[:, contexts[chosen]] @ weights[chosen] / weights[chosen].max()
        return np.log(np.maximum(fits, LEAST_FIT))

    def of(self, fields: Integers, fits: Floats) -> Floats:
        rows, context = self._rows.find(list(fields[:, self._fields].T), len(fields)), self._factor.context
        found: Floats = fits[rows, fields[:, self._item.names.index(context.position_names[0])] if context else 0]
        return found


def _facts(atom: Atom, problem: Problem) -> tuple[Integers, Floats]:
    if (array := problem.arrays.get(atom.relation)) is not None:
        return np.argwhere(array), array[array != 0]
    facts = problem.facts[atom.relation]
    return facts.columns, np.exp(facts.log_weights)


class Pruner:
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
        self._judges = {keep.test: UserFunction(keep.test, model, in_cell=True) for keep in passes if keep.test}
        self._encoding = ENCODINGS[ranked_by]

    def run(self, search: Search, evaluator: Evaluator, keep: CellFilter) -> DroppedItems:
        """Runs the search."""
        model, memory, relation = self._model, search.memory, self._item.relation
        family, levels, is_recursive = model.cell_levels
        memory.set(tag_role=model.roles(waiting=family), tag_level=levels)
        if keep.test:
            memory.set(**self._judges[keep.test].fields(search.problem))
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
                own = fields[competes][:, self._exempt[1]]
                competes[competes] = self._exempt[0].find(list(own.T), len(own)) == MISSING
            if competes.any() and not (is_recursive and memory.integer("level") == highest):
                rivals, fields = listed[competes], fields[competes]
                values = evaluator.numbers(rivals, self._encoding)
                merit = values + sum(f.of(fields, own) for f, own in fits)
                evaluator.forget(rivals)
                lost = ~self._survivors(search, rivals, fields, merit, keep)
                losers = rivals[lost]
                dropped.append(DroppedItems(losers, values[lost], np.full(len(losers), memory.integer("event_count"))))
                memory.array("first_edge")[losers] = memory.array("state")[losers] = 0
                listed = np.setdiff1d(listed, losers, assume_unique=True)
            search.listing(listed)
            memory.set(released=len(listed))
        evaluator.forget()
        return DroppedItems(*map(np.concatenate, zip(*dropped, strict=True)))

    def _survivors(self, search: Search, rivals: Integers, fields: Integers, merit: Floats, keep: CellFilter) -> Any:
        relation = self._item.relation
        positions = fields[:, list(relation.position_fields)]
        labels = np.delete(fields, relation.position_fields, axis=1)
        order = np.lexsort([*labels.T[::-1], -merit, *positions.T])
        begins = np.append(True, np.diff(positions[order], axis=0).any(axis=1))
        first = np.flatnonzero(begins)[begins.cumsum() - 1]
        best, rank = np.empty((2, len(order)))
        best[order], rank[order] = merit[order[first]], np.arange(len(order)) - first
        if keep.test:
            search.listing(rivals)
            search.memory.set(judged=np.column_stack([merit, best, rank]))
            search.finish("judge")
            return search.memory.array("judged")[:, 0] != 0
        return rank < keep.keep if keep.keep else merit >= best + math.log(keep.ratio) - BEAM_ROUNDING * (1 + abs(best))

"""The dense back end as the solver sees it."""

from collections.abc import Sequence
from itertools import compress
from threading import Event
from typing import Any

import numpy as np

from deductive.engine.backend import Backend, Columns, Interpreter, Outcome
from deductive.engine.dense.axioms import meets_assumptions, places_of
from deductive.engine.dense.evaluation import METHODS, Detail, Reading, survivors
from deductive.engine.dense.model import Model
from deductive.engine.dense.reading import items_at
from deductive.engine.dense.run import Batch
from deductive.engine.dense.source import kernel_source
from deductive.engine.dense.tables import is_open
from deductive.engine.interpreter import Solution
from deductive.engine.planning.plan import Plan
from deductive.engine.problem import Problem
from deductive.errors import DivergenceError
from deductive.logic.rules import Relation
from deductive.semirings import VITERBI, Semiring
from deductive.strategies import CellFilter
from deductive.strategies.strategy import KEEP_ALL

# A batch makes rows longer, which spreads the cost of finding them, until its chart falls out of the cache.
BATCH_BYTES = 128 << 20
BATCH_VECTORS = 32


class Dense(Backend):
    name = "dense"

    def __init__(self, plan: Plan, fixed: Problem, semiring: Semiring[Any], prunes: bool) -> None:
        self._plan, self._semiring, self._prunes = plan, semiring, prunes
        self._method = METHODS[semiring]
        self._interpreter = Interpreter(plan.program, semiring)
        # With labels that only a problem knows, each problem needs tables of its own.
        self._shared = None if any(map(is_open, plan.axioms)) else Model(plan, fixed, semiring)
        self._guide = self._make_guide(fixed) if self._shared and prunes and not self._method.has_merit else None

    @property
    def source(self) -> str:
        return kernel_source(self._plan, self._method.arithmetic, self._prunes)

    def _make_guide(self, inputs: Problem) -> Model:
        try:
            return Model(self._plan, inputs, VITERBI)
        except DivergenceError as error:
            raise DivergenceError(error.items, error.semiring, ", by which pruning ranks items") from None

    def batch_size(self, problem: Problem) -> int:
        if self._shared is None:
            return 1
        geometry = self._shared.geometry(problem.sizes)
        size = geometry.item_count * np.dtype(self._method.arithmetic.dtype).itemsize
        return max(
            1, min(BATCH_BYTES // size, BATCH_VECTORS * self._method.arithmetic.width // max(1, geometry.longest))
        )

    def solve(self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event) -> list[Outcome]:
        if meets_assumptions(self._plan, problems):
            _, readings = self._evaluate(problems, keep, cancelled, Detail.GOAL)
            return [Outcome(reading.values[0], reading.derivation, reading.pruned) for reading in readings]
        if len(problems) == 1:
            return self._interpreter.solve(problems, keep, cancelled)
        return [self.solve([problem], keep, cancelled)[0] for problem in problems]

    def solve_every_item(self, problem: Problem, keep: CellFilter) -> Solution:
        if not meets_assumptions(self._plan, [problem]):
            return self._interpreter.solve_every_item(problem, keep)
        model, (reading,) = self._evaluate([problem], keep, Event(), Detail.PROOFS)
        pairs = zip(items_at(reading.places, model.geometry(problem.sizes)), reading.values, strict=True)
        values = {item: value for item, value in pairs if value != self._semiring.zero}
        return Solution(
            {**model.fixed.values, **values}, reading.derivation.ways if reading.derivation else model.fixed.best
        )

    def columns(self, problem: Problem, keep: CellFilter, relation: Relation) -> Columns:
        if relation not in self._plan.store_of or not meets_assumptions(self._plan, [problem]):
            return super().columns(problem, keep, relation)
        model, (reading,) = self._evaluate([problem], keep, Event(), Detail.VALUES)
        (slab, row, lane), rows = reading.places, model.tables.rows[relation]
        own = (row >= rows.first) & (row < rows.first + len(rows))
        own[0] &= reading.values[0] != self._semiring.zero
        positions = model.geometry(problem.sizes).positions(self._plan.store_of[relation], slab[own], lane[own])
        labels = list(map(model.tables.row_labels.__getitem__, row[own].tolist()))
        return Columns(labels, positions, list(compress(reading.values, own.tolist())))

    def _evaluate(
        self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event, detail: Detail
    ) -> tuple[Model, list[Reading]]:
        model = self._shared or Model(self._plan, problems[0], self._semiring)
        masks = [places_of(p.mask, model.geometry(p.sizes)) for p in problems if p.mask is not None] or None
        batch = Batch(problems, keep if self._prunes or masks else None, masks, cancelled)
        if keep == KEEP_ALL or self._method.has_merit:
            return model, self._method.evaluate(model, batch, detail)
        guide = self._guide or self._make_guide(problems[0])
        masks, dropped = survivors(guide, batch)
        readings = self._method.evaluate(model, Batch(problems, KEEP_ALL, masks, cancelled), detail)
        for reading, pruned in zip(readings, dropped, strict=True):
            reading.pruned = pruned
        return model, readings

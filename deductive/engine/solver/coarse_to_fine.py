"""Coarse-to-fine for any back end: each problem gets a mask of the items whose classes are likely enough."""

from collections.abc import Sequence
from threading import Event
from typing import Any

import numpy as np

from deductive.engine.backend.interface import NEVER_CANCELLED, Answer, Backend, Columns, Outcome, Read
from deductive.engine.forest.hypergraph import Hypergraph
from deductive.engine.forest.solution import Solution
from deductive.engine.inputs.problem import ClassMask, Problem
from deductive.engine.solver.classes import Classes
from deductive.errors import OptionError
from deductive.logic.rules import Relation
from deductive.logic.system import Program
from deductive.strategies import CellFilter
from deductive.strategies.strategy import KEEP_ALL


class CoarseToFineBackend(Backend):
    """Wraps a back end, and gives it each problem with a mask from a coarse pass.

    `coarse` runs the projected system in the inside semiring. `fine` runs the system as it was written.
    """

    def __init__(self, fine: Backend, program: Program, classes: Classes, coarse: Backend) -> None:
        assert program.cell is not None
        self._fine, self._program, self._classes, self._coarse = fine, program, classes, coarse
        self._relation, self.name = program.cell.item.relation, fine.name
        if len(classes.coarsening.relations[self._relation].sorts) < len(self._relation.sorts):
            raise OptionError(f"coarse-to-fine cannot project {self._relation}, which has numbers or nested terms")

    @property
    def source(self) -> str | None:
        return self._fine.source

    def batch_size(self, problem: Problem) -> int:
        return self._fine.batch_size(problem)

    def for_chart(self) -> Backend:
        return CoarseToFineBackend(self._fine.for_chart(), self._program, self._classes, self._coarse)

    def masked(
        self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event
    ) -> tuple[list[Problem], list[int]]:
        """Run the coarse pass. Return the problems with their masks, and how many coarse items each lost."""
        if not keep.least_probability:
            return list(problems), [0] * len(problems)
        if problems[0].mask is not None:
            raise OptionError("coarse-to-fine makes its own masks: use exhaustive, beam or topk with yours")
        relation = self._classes.coarsening.relations[self._relation]

        def likely(graph: Hypergraph) -> tuple[Any, int]:
            marginals = graph.item_counts(relation)
            kept = marginals.counts >= keep.least_probability
            fields = np.array([column[kept] for column in marginals.fields], np.int64)
            return fields.T.reshape(-1, len(relation.sorts)), int((~kept).sum())

        coarse, numbers = zip(*map(self._classes.of, problems), strict=True)
        survivors = self._coarse.explore(coarse, KEEP_ALL, cancelled, likely, False)
        masked = [
            problem._replace(mask=ClassMask(self._relation, items, class_numbers, problem.vocabularies))
            for problem, class_numbers, (items, _) in zip(problems, numbers, survivors, strict=True)
        ]
        return masked, [lost for _, lost in survivors]

    def solve(self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event) -> list[Outcome]:
        masked, lost = self.masked(problems, keep, cancelled)
        outcomes = self._fine.solve(masked, KEEP_ALL, cancelled)
        return [outcome._replace(pruned=count) for outcome, count in zip(outcomes, lost, strict=True)]

    def solve_every_item(self, problem: Problem, keep: CellFilter) -> Solution:
        return self._fine.solve_every_item(self.masked([problem], keep, NEVER_CANCELLED)[0][0], KEEP_ALL)

    def columns(
        self, problems: Sequence[Problem], keep: CellFilter, relation: Relation, cancelled: Event
    ) -> list[Columns]:
        return self._fine.columns(self.masked(problems, keep, cancelled)[0], KEEP_ALL, relation, cancelled)

    def dropped(self, problem: Problem, keep: CellFilter, relation: Relation) -> Columns:
        return self._fine.dropped(self.masked([problem], keep, NEVER_CANCELLED)[0][0], KEEP_ALL, relation)

    def explore(
        self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event, read: Read[Answer], lasting: bool
    ) -> list[Answer]:
        masked, lost = self.masked(problems, keep, cancelled)
        by_mask = {id(problem.mask): count for problem, count in zip(masked, lost, strict=True)}

        def counted(graph: Hypergraph) -> Answer:
            graph.pruned = by_mask[id(graph.problem.mask)]
            return read(graph)

        return self._fine.explore(masked, KEEP_ALL, cancelled, counted, lasting)

"""The dense back end's side of the `Backend` interface, through which the solver uses it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import compress
from threading import Event
from typing import Any

import numpy as np
from attrs import evolve

from deductive.engine.backend.interface import NEVER_CANCELLED, Answer, Backend, Columns, Outcome, Read
from deductive.engine.backend.precision import LARGE_SCORE
from deductive.engine.dense.evaluation import DenseAnswer, Detail, dropped, method_for, survivors
from deductive.engine.dense.geometry import Geometry
from deductive.engine.dense.masks import locate_masks
from deductive.engine.dense.model import DenseModel
from deductive.engine.dense.run import Batch
from deductive.engine.dense.solution import solution_of
from deductive.engine.dense.source import kernel_source
from deductive.engine.dense.tables import is_open
from deductive.engine.forest.solution import Solution
from deductive.engine.inputs.problem import Problem
from deductive.engine.jit.arithmetic import Arithmetic
from deductive.engine.plan.plan import Plan
from deductive.errors import DivergenceError
from deductive.logic.rules import Relation
from deductive.semirings import VITERBI, Semiring, is_builtin
from deductive.strategies import CellFilter
from deductive.strategies.strategy import KEEP_ALL

# A batch makes rows longer, which spreads the cost of finding them, until its chart falls out of the cache.
BATCH_BYTES = 128 << 20
BATCH_VECTORS = 32
# Small charts come in larger batches, which spread Python's share.
CACHED_BYTES = 4 << 20
MOST_IN_BATCH = 128


def batch_size(model: DenseModel | None, problem: Problem, arithmetic: Arithmetic) -> int:
    """Returns how many problems of this one's size to run together; 1 if they have no `model` in common."""
    if model is None:
        return 1
    geometry = model.geometry(problem.sizes)
    size = geometry.item_count * np.dtype(arithmetic.dtype).itemsize * arithmetic.words
    wanted = max(BATCH_VECTORS * arithmetic.width // geometry.most_lanes, CACHED_BYTES // size)
    return max(1, min(BATCH_BYTES // size, wanted, MOST_IN_BATCH))


class Dense(Backend):
    """Solves problems by filling a dense chart, and hands those that do not suit its plan to the agenda."""

    name = "dense"

    def __init__(
        self,
        plan: Plan,
        fixed: Problem,
        semiring: Semiring[Any],
        prunes: bool,
        ranked_by: Semiring[Any],
        make_agenda: Callable[[], Backend],
    ) -> None:
        """Builds the tables that all problems share.

        Args:
            plan: the order and the loops of the rules.
            fixed: the inputs that are the same for all problems.
            semiring: what to compute.
            prunes: whether the strategy prunes cells.
            ranked_by: the semiring by whose values pruning ranks items. If it is not `semiring`, a Viterbi pass finds
                the survivors first.
            make_agenda: makes the back end for the problems that do not suit the plan, when the first one comes.
        """
        self._has_merit = semiring is ranked_by
        self._plan, self._semiring, self._prunes = plan, semiring, prunes
        self._method = method_for(semiring)
        self._make_agenda, self._has_filters = make_agenda, any(rule.filters for rule in plan.program.rules)
        self._takes_masks = is_builtin(semiring) and not self._has_filters
        # With labels that only a problem knows, each problem needs tables of its own.
        self._shared = None if any(map(is_open, plan.axioms)) else DenseModel(plan, fixed, semiring)
        self._guide = self._make_guide(fixed) if self._shared and prunes and not self._has_merit else None

    @property
    def source(self) -> str:
        return kernel_source(self._plan, self._method.arithmetic, self._prunes)

    def _make_guide(self, inputs: Problem) -> DenseModel:
        """Returns the Viterbi model that prunes on behalf of a semiring whose values cannot be ranked."""
        try:
            return DenseModel(self._plan, inputs, VITERBI)
        except DivergenceError as error:
            raise DivergenceError(error.items, error.semiring, ", by which pruning ranks items") from None

    def batch_size(self, problem: Problem) -> int:
        return batch_size(self._shared, problem, self._method.arithmetic)

    @cached_property
    def _agenda(self) -> Backend:
        return self._make_agenda()

    def for_chart(self) -> Backend:
        return self._agenda if self._has_filters else self

    def _suits(self, problems: Sequence[Problem]) -> bool:
        """Whether the dense chart can solve all these problems, given their scores, positions and masks."""
        # Scaling, and the allowance for rounding when a proof is read back, both go by the highest score. A huge one
        # would swamp the others.
        for problem in problems:
            if problem.highest > LARGE_SCORE:
                return False
        return self._plan.order.suits(problems) and (problems[0].mask is None or self._takes_masks)

    def solve(self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event) -> list[Outcome]:
        if self._suits(problems):
            _, answers = self._evaluate(problems, keep, cancelled, Detail.GOAL)
            return [Outcome(answer.values[0], answer.derivation, answer.pruned) for answer in answers]
        if len(problems) == 1:
            return self._agenda.solve(problems, keep, cancelled)
        return [self.solve([problem], keep, cancelled)[0] for problem in problems]

    def solve_every_item(self, problem: Problem, keep: CellFilter) -> Solution:
        if not self._suits([problem]):
            return self._agenda.solve_every_item(problem, keep)
        model, (answer,) = self._evaluate([problem], keep, NEVER_CANCELLED, Detail.PROOFS)
        return solution_of(model, model.geometry(problem.sizes), answer)

    def columns(
        self, problems: Sequence[Problem], keep: CellFilter, relation: Relation, cancelled: Event
    ) -> list[Columns]:
        if relation not in self._plan.store_of:
            return super().columns(problems, keep, relation, cancelled)
        if not self._suits(problems):
            return self._agenda.columns(problems, keep, relation, cancelled)
        model, answers = self._evaluate(problems, keep, cancelled, relation)
        return [self._as_columns(answer, relation, model.geometry(problems[0].sizes)) for answer in answers]

    def _as_columns(self, answer: DenseAnswer, relation: Relation, geometry: Geometry) -> Columns:
        """Returns the labels, positions and values of the items of one relation in an answer."""
        (slab, row, lane), rows = answer.places, geometry.tables.rows[relation]
        chosen = (row >= rows.first) & (row < rows.first + len(rows))
        # The goal comes first, even if it has no proof.
        chosen[:1] &= answer.values[:1] != [self._semiring.zero]
        positions = geometry.positions(self._plan.store_of[relation], slab[chosen], lane[chosen])
        labels = list(map(geometry.tables.row_labels.__getitem__, row[chosen].tolist()))
        return Columns(labels, positions, list(compress(answer.values, chosen.tolist())))

    def dropped(self, problem: Problem, keep: CellFilter, relation: Relation) -> Columns:
        if not self._suits([problem]):
            return self._agenda.dropped(problem, keep, relation)
        model, batch = self._prepare([problem], keep, NEVER_CANCELLED)
        return self._as_columns(dropped(model, batch), relation, model.geometry(problem.sizes))

    def explore(
        self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event, read: Read[Answer], lasting: bool
    ) -> list[Answer]:
        # Imported here to keep start-up short for the runs that need no hypergraph.
        from deductive.engine.dense.graph import explore

        if self._suits(problems):
            model, batch = self._prepare(problems, keep, cancelled)
            return explore(model, evolve(batch, noting=True, lasting=lasting), read)
        if len(problems) == 1:
            return self._agenda.explore(problems, keep, cancelled, read, lasting)
        return [self.explore([problem], keep, cancelled, read, lasting)[0] for problem in problems]

    def _evaluate(
        self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event, detail: Detail | Relation
    ) -> tuple[DenseModel, list[DenseAnswer]]:
        model, batch = self._prepare(problems, keep, cancelled)
        return model, self._method.evaluate(model, batch, detail)

    def _prepare(self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event) -> tuple[DenseModel, Batch]:
        """Returns the model and the batch to run. If a Viterbi pass must do the pruning, it is run here."""
        model = self._shared or DenseModel(self._plan, problems[0], self._semiring)
        masks, rows = None, None
        if problems[0].mask is not None:
            masks, rows = locate_masks([problem.mask for problem in problems], model.geometry(problems[0].sizes))
        batch = Batch(problems, keep if self._prunes or masks else None, masks, cancelled, mask_rows=rows)
        if keep == KEEP_ALL or self._has_merit:
            return model, batch
        return model, survivors(self._guide or self._make_guide(problems[0]), batch)

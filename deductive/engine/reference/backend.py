"""The reference interpreter as a back end of the solver."""

from collections.abc import Sequence
from threading import Event
from typing import Any

from deductive.engine.backend.interface import Answer, Backend, Columns, Outcome, Read
from deductive.engine.forest.proofs import ChosenHyperedges
from deductive.engine.forest.solution import Solution
from deductive.engine.inputs.problem import Problem
from deductive.engine.reference.graph import InterpretedGraph
from deductive.engine.reference.interpreter import interpret
from deductive.engine.reference.pruning import CellPruner
from deductive.logic.rules import Relation
from deductive.logic.system import Program
from deductive.semirings import Semiring
from deductive.strategies import CellFilter
from deductive.strategies.strategy import KEEP_ALL


class Interpreter(Backend):
    """Solves problems one at a time in plain Python. `pruner` is None if the strategy does not prune."""

    name = "interpreter"

    def __init__(self, program: Program, semiring: Semiring[Any], pruner: CellPruner | None) -> None:
        self._program, self._semiring, self._pruner = program, semiring, pruner

    def solve(self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event) -> list[Outcome]:
        goal, outcomes = self._program.goal_item, []
        for solution in (self.solve_every_item(problem, keep) for problem in problems):
            derivation = ChosenHyperedges(goal, solution.best) if goal in solution.best else None
            outcomes.append(Outcome(solution.values.get(goal, self._semiring.zero), derivation, len(solution.dropped)))
        return outcomes

    def explore(
        self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event, read: Read[Answer], lasting: bool
    ) -> list[Answer]:
        return [
            read(InterpretedGraph(self._program, problem, self.solve_every_item(problem, keep))) for problem in problems
        ]

    def solve_every_item(self, problem: Problem, keep: CellFilter) -> Solution:
        pruner = None if keep == KEEP_ALL else self._pruner
        return interpret(self._program, problem, self._semiring, range(len(self._program.rules)), pruner, keep)

    def dropped(self, problem: Problem, keep: CellFilter, relation: Relation) -> Columns:
        return Columns.of(relation, self.solve_every_item(problem, keep).dropped)

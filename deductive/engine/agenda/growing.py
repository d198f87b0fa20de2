"""A chart that grows as facts are added, for incremental parsing."""

from typing import Any

import numpy as np

from deductive.engine.agenda.evaluation import Evaluator
from deductive.engine.agenda.finished import Finished
from deductive.engine.agenda.model import AgendaModel
from deductive.engine.agenda.search import OutOfRoom, Room, Search
from deductive.engine.backend.interface import NEVER_CANCELLED
from deductive.engine.backend.precision import check_value
from deductive.engine.inputs.problem import Inputs, Problem
from deductive.engine.jit.arenas import private_arena
from deductive.logic.rules import Item, Relation


class GrowingChart:
    """A chart whose facts come a few at a time. Each addition draws only the conclusions that are new.

    `Solver.start` makes one.
    """

    def __init__(self, model: AgendaModel, inputs: Inputs) -> None:
        self._model, self._inputs, self._room = model, inputs, Room()
        self._additions: list[Problem] = [inputs.addition({}, None)]
        self._start_over()

    def add(self, **inputs: object) -> None:
        """Adds facts, and draws all that follows from them.

        Args:
            **inputs: more facts of any of the inputs that have positions, such as `word={("fish", 2, 3): 1}`.
        """
        last, memory = self._additions[-1], self._search.memory
        labels = sum(map(len, last.vocabularies.values()))
        self._additions.append(problem := self._inputs.addition(inputs, last))
        # Two things force a new start. The input has grown, and conclusions beyond its old end were discarded; or there
        # are new labels, whose numbers the terms that the rules built have taken.
        lost_conclusions = problem.sizes != last.sizes and memory.integer("clipped")
        labels_collide = self._model.program.constructors and labels < sum(map(len, problem.vocabularies.values()))
        try:
            if lost_conclusions or labels_collide:
                raise OutOfRoom(self._room)
            self._advance(problem)
        except OutOfRoom as error:
            self._room = error.room
            self._start_over()

    def _start_over(self) -> None:
        """Repeats all the additions in a new search, with as much room as that takes."""
        latest = self._additions[-1]
        while True:
            self._search = search = Search(self._model, self._additions[0], self._room, NEVER_CANCELLED)
            search.start(private_arena(search.size))
            search.memory.set(recording=True, tag_role=self._model.roles())
            search.memory.set(clause_acyclic=np.zeros(len(self._model.joins.clauses)))
            self._finished = Finished(search, Evaluator(search))
            try:
                for problem in self._additions:
                    self._advance(problem._replace(sizes=latest.sizes))
                return
            except OutOfRoom as error:
                self._room = error.room

    def _advance(self, problem: Problem) -> None:
        self._latest = self._search.count
        self._search.add_facts(problem)
        self._search.finish("search")

    @property
    def value(self) -> Any:
        """The goal's value, given the facts so far."""
        value = self._finished.goal_value()
        check_value(self._model.semiring, value, self._additions)
        return value

    def items(self, relation: Relation, *, latest: bool = False) -> dict[Item, Any]:
        """Returns the items of one type that the facts so far prove, with their values.

        Args:
            relation: the type of the items.
            latest: return only the items that the last addition was the first to prove.
        """
        return self._finished.items([relation], self._latest if latest else 0)

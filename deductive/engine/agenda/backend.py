"""The agenda back end as the solver sees it."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from threading import Event
from typing import Any, TypeVar

import numpy as np

from deductive.engine.agenda.evaluation import Evaluator
from deductive.engine.agenda.judging import Judge
from deductive.engine.agenda.model import Model
from deductive.engine.agenda.projection import Projection
from deductive.engine.agenda.pruning import Pruner
from deductive.engine.agenda.reading import Records, proof_of
from deductive.engine.agenda.search import OutOfRoom, Room, Search
from deductive.engine.agenda.weights import Given, weight_above_one
from deductive.engine.arenas import ARENAS, MOST_KEPT
from deductive.engine.backend import NEVER_CANCELLED, Backend, Columns, Outcome, Work
from deductive.engine.facts import Integers
from deductive.engine.interpreter import Solution
from deductive.engine.kernel import priorities, queue
from deductive.engine.kernel.records import KEY
from deductive.engine.planning.joins import plan_joins
from deductive.engine.planning.schedule import NoOrder
from deductive.engine.problem import Problem
from deductive.engine.vocabulary import decoded
from deductive.errors import DeductiveWarning, OptionError, RuleError
from deductive.logic.rules import Item, Relation
from deductive.logic.system import Program
from deductive.semirings import BOOLEAN, VITERBI, Semiring, shows_best_proof
from deductive.strategies import AStar, CellFilter, Strategy
from deductive.strategies.strategy import KEEP_ALL, Ordering

Answer = TypeVar("Answer")


class Finished:
    """A search that has ended. Its items have scores, or else edges to find their values from."""

    def __init__(self, search: Search, evaluator: Evaluator | None, pruned: int = 0) -> None:
        self.search, self._evaluator, self.pruned = search, evaluator, pruned

    def values(self, records: Integers) -> list[Any]:
        model = self.search.model
        weighed = self.search.memory.array("tag_role")[self.search.records[records, KEY]] != queue.UNWEIGHTED
        if self._evaluator:
            found = self._evaluator.values(records[weighed])
        else:
            scores = self.search.memory.array("values")[records[weighed]]
            found = model.compiled.decode(scores) if model.compiled else scores.tolist()
            found = [True] * len(found) if model.semiring is BOOLEAN else found
        remaining = iter(found)
        return found if len(found) == len(records) else [next(remaining) if w else model.semiring.one for w in weighed]

    @property
    def goal(self) -> Integers:
        return np.array([self.search.memory.integer("goal")])

    def goal_value(self) -> Any:
        return self.values(self.goal)[0] if self.goal[0] else self.search.model.semiring.zero

    def taken(self, relations: Sequence[Relation], since: int = 0) -> Integers:
        """The records of these types that have had their turn."""
        records = self.search.records_of(relations, since)
        return records.compress(self.search.memory.array("state")[records] & queue.POPPED)

    def items(self, relations: Sequence[Relation], since: int = 0) -> dict[Item, Any]:
        records, is_zero = self.taken(relations, since), self.search.model.semiring.is_zero
        pairs = zip(Records(self.search, records).items(), self.values(records), strict=True)
        return {item: value for item, value in pairs if not is_zero(value)}


def _selects_by_size(semiring: Semiring[Any], samples: Sequence[Any]) -> bool:
    ranked = sorted({*samples, semiring.zero, semiring.one}, reverse=semiring.one < semiring.zero)
    return all(semiring.plus(worse, better) == better for worse, better in pairwise(ranked))


class Agenda(Backend):
    name = "agenda"

    def __init__(self, program: Program, fixed: Problem, semiring: Semiring[Any], strategy: Strategy) -> None:
        self._ordering = ordering = strategy if isinstance(strategy, Ordering) else None
        fold = semiring.commutative and strategy.allows_folding
        self._model = model = Model(plan_joins(program, fold, incremental=False), fixed, semiring)
        self._room = Room()
        self._has_scores = semiring in (VITERBI, BOOLEAN) or (
            semiring.selective and model.compiled is not None and not model.compiled.is_tuple
        )
        if ordering and not (self._has_scores and _selects_by_size(semiring, model.values)):
            raise OptionError(
                f"{ordering.name} ranks by one float, and {semiring.name} does not select by the size of one"
            )
        self._pruner = Pruner(model, strategy.passes()) if strategy.prunes else None
        self._judge = Judge(ordering.function, model, in_cell=False) if ordering and ordering.function else None
        self._projection = None
        if isinstance(ordering, AStar) and not self._judge:
            try:
                self._projection = Projection(model, ordering.projection)
            except (NoOrder, RuleError) as error:
                message = f"astar is bestfirst here, for want of an estimate: once {program.name} is projected, {error}"
                warnings.warn(message, DeductiveWarning, 4)
        self._heavy = self._has_scores and self._heavy_fact([*model.given.items()], fixed)
        if self._heavy and ordering and ordering.is_exact and not self._projection:
            raise self._heavy

    @property
    def source(self) -> str:
        return self._model.source.text

    def _heavy_fact(self, given: Sequence[tuple[Relation | None, Given]], problem: Problem) -> OptionError | None:
        """The error for a strategy that needs weights up to one, if there is a weight above."""
        for relation, own in given:
            if (fact := own.first_above_one(self._model.semiring)) is not None:
                what: object = (
                    f"the rule `{self._model.program.rules[self._model.joins.clauses[fact].number]}`"
                    if relation is None
                    else (Item(relation, decoded(relation.sorts, own.columns[[fact]], problem.vocabularies)[0]))
                )
                return weight_above_one(self._ordering.name if self._ordering else "", what, own.shown_weight(fact))
        return None

    def batch_size(self, problem: Problem) -> int:
        return self._projection.batch_size(problem) if self._projection else 1

    def _each(
        self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event, read: Callable[[Finished], Answer]
    ) -> list[Answer]:
        estimates = self._projection.estimates(problems, cancelled) if self._projection else nullcontext()
        with estimates as fields:
            answers = []
            for number, problem in enumerate(problems):
                with self._finished(problem, keep, cancelled, fields[number] if fields else None) as finished:
                    answers.append(read(finished))
            return answers

    @contextmanager
    def _finished(
        self, problem: Problem, keep: CellFilter, cancelled: Event, estimate: dict[str, Any] | None
    ) -> Iterator[Finished]:
        room = self._room
        while True:
            search = Search(self._model, problem, room, cancelled)
            with ARENAS.lend(search.size, nested=estimate is not None) as arena:
                try:
                    search.start(arena)
                    search.add_facts(problem)
                    finished = self._run(search, keep, estimate)
                except OutOfRoom as error:
                    room = error.room
                    continue
                self._room = room if search.size < MOST_KEPT * 3 // 4 else self._room
                yield finished
                return

    def _run(self, search: Search, keep: CellFilter, estimate: dict[str, Any] | None) -> Finished:
        model, memory, ordering = self._model, search.memory, self._ordering
        own = [(relation, given) for relation, (_, given) in zip(model.varying, search.given, strict=True)]
        heavy = self._heavy or (self._has_scores and self._heavy_fact(own, search.problem))
        if heavy and ordering and ordering.is_exact and estimate is None:
            raise heavy
        if ordering or (self._has_scores and not heavy and keep == KEEP_ALL):
            return self._run_by_score(search, estimate)
        evaluator = Evaluator(search)
        memory.set(recording=True)
        if self._pruner and keep != KEEP_ALL:
            return Finished(search, evaluator, self._pruner.run(search, evaluator, keep))
        memory.set(tag_role=model.roles())
        search.finish("search")
        return Finished(search, evaluator)

    def _run_by_score(self, search: Search, estimate: dict[str, Any] | None) -> Finished:
        """With no weight above one, this is also the cheapest exhaustive search: it keeps one way for each item."""
        model, memory, semiring = self._model, search.memory, self._model.semiring
        is_exact = self._ordering is None or self._ordering.is_exact
        if model.compiled:
            search.write_values(model.numbers, [model.compiled.encode(given.values) for _, given in search.given])
            memory.set(user_plus=model.compiled.plus.address, user_times=model.compiled.times.address)
        else:
            search.write_values(model.log_weights, [given.log_weights for _, given in search.given])
        memory.set(sign=1 if semiring.one > semiring.zero else -1, stops=self._ordering is not None, reopens=is_exact)
        ordered: Sequence[Any] = model.joins.tags
        if self._judge:
            ordered = [*self._judge.relations, *[model.program.goal] * is_exact]
            memory.set(
                order=priorities.BY_ESTIMATE if is_exact else priorities.BY_PRIORITY,
                **self._judge.fields(search.problem),
            )
        elif self._projection and estimate:
            ordered = [*self._projection.relations, model.program.goal]
            memory.set(order=priorities.BY_CHART, **estimate)
        memory.set(tag_role=model.roles(ordered))
        search.finish("search")
        left = memory.integer("pushed") - memory.integer("popped") + memory.integer("ignored")
        return Finished(search, None, 0 if is_exact or not memory.integer("goal") else left)

    def solve(self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event) -> list[Outcome]:
        return self._each(problems, keep, cancelled, self._outcome)

    def _outcome(self, finished: Finished) -> Outcome:
        search, semiring = finished.search, self._model.semiring
        value = finished.goal_value()
        has_proof = shows_best_proof(semiring) and not semiring.is_zero(value)
        work = Work(search.memory.integer("pushed"), search.memory.integer("popped"))
        return Outcome(value, proof_of(search, finished.goal) if has_proof else None, finished.pruned, work)

    def solve_every_item(self, problem: Problem, keep: CellFilter) -> Solution:
        def read(finished: Finished) -> Solution:
            program, search = self._model.program, finished.search
            declared = [relation for relation in program.relations if not relation.is_input]
            values = finished.items(declared)
            if not self._model.semiring.selective:
                return Solution(values, {})
            records = finished.taken([relation for relation in declared if relation not in program.unweighted])
            return Solution(values, proof_of(search, records[search.memory.array("best_edge")[records] != 0]).ways)

        return self._each([problem], keep, NEVER_CANCELLED, read)[0]

    def columns(
        self, problems: Sequence[Problem], keep: CellFilter, relation: Relation, cancelled: Event
    ) -> list[Columns]:
        def read(finished: Finished) -> Columns:
            records = finished.taken([relation])
            values = finished.values(records)
            live = [k for k, value in enumerate(values) if not self._model.semiring.is_zero(value)]
            copy = Records(finished.search, records[live])
            labels = [copy.decoded(relation.sorts[k], copy.keys[:, 1 + k].tolist()) for k in relation.label_fields]
            return Columns(
                list(zip(*labels, strict=True)) if labels else [()] * len(live),
                [copy.keys[:, 1 + k] for k in relation.position_fields],
                [values[k] for k in live],
            )

        return self._each(problems, keep, cancelled, read)

    def estimate_items(self, problem: Problem) -> int:
        return self._projection.item_count(problem) if self._projection else 0

"""The agenda back end as the solver sees it."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import pairwise
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from deductive.engine.agenda.estimates import MakeEstimator
from deductive.engine.agenda.evaluation import Evaluator
from deductive.engine.agenda.finished import Finished
from deductive.engine.agenda.judging import UserFunction
from deductive.engine.agenda.kernel import priorities, queue
from deductive.engine.agenda.model import AgendaModel
from deductive.engine.agenda.pruning import Pruner
from deductive.engine.agenda.reading import proof_of
from deductive.engine.agenda.search import OutOfRoom, Room, Search
from deductive.engine.agenda.tracing import EVENTS_PER_STEP, trace_of
from deductive.engine.agenda.weights import Given, weight_above_one
from deductive.engine.backend.interface import NEVER_CANCELLED, Answer, Backend, Columns, Outcome, Read, Work
from deductive.engine.backend.trace import Trace
from deductive.engine.forest.solution import Solution
from deductive.engine.inputs.problem import Problem
from deductive.engine.inputs.vocabulary import decoded
from deductive.engine.jit.arenas import MOST_KEPT, arena_for
from deductive.engine.plan.joins import plan_joins
from deductive.engine.plan.schedule import NoOrder
from deductive.errors import DeductiveWarning, OptionError, RuleError
from deductive.logic.rules import Item, Relation
from deductive.logic.system import Program
from deductive.semirings import BOOLEAN, VITERBI, Semiring, shows_best_proof
from deductive.strategies import AStar, CellFilter, Strategy
from deductive.strategies.strategy import KEEP_ALL, Ordering


class Needs(NamedTuple):
    """Whether a search must record all its edges, and outlive its call; and how many events it is to note."""

    edges: bool = False
    lasting: bool = False
    events: int = 0


USUAL = Needs()


def _selects_by_size(semiring: Semiring[Any], samples: Sequence[Any]) -> bool:
    ranked = sorted({*samples, semiring.zero, semiring.one}, reverse=semiring.one < semiring.zero)
    return all(semiring.plus(worse, better) == better for worse, better in pairwise(ranked))


class Agenda(Backend):
    name = "agenda"

    def __init__(
        self,
        program: Program,
        fixed: Problem,
        semiring: Semiring[Any],
        strategy: Strategy,
        ranked_by: Semiring[Any],
        make_estimator: MakeEstimator,
    ) -> None:
        self._ordering = ordering = strategy if isinstance(strategy, Ordering) else None
        fold = semiring.commutative and strategy.allows_folding
        self._model = model = AgendaModel(plan_joins(program, fold, incremental=False), fixed, semiring)
        self._room = Room()
        self._has_scores = semiring in (VITERBI, BOOLEAN) or (
            semiring.selective and model.compiled is not None and not model.compiled.is_tuple
        )
        if ordering and not (self._has_scores and _selects_by_size(semiring, model.values)):
            raise OptionError(
                f"{ordering.name} ranks by one float, and {semiring.name} does not select by the size of one"
            )
        self._pruner = Pruner(model, strategy.passes(), ranked_by) if strategy.prunes else None
        self._judge = UserFunction(ordering.function, model, in_cell=False) if ordering and ordering.function else None
        self._projection = None
        if isinstance(ordering, AStar) and not self._judge:
            try:
                self._projection = make_estimator(model, ordering.projection)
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
        self,
        problems: Sequence[Problem],
        keep: CellFilter,
        cancelled: Event,
        read: Callable[[Finished], Answer],
        needs: Needs = USUAL,
    ) -> list[Answer]:
        estimates = self._projection.estimates(problems, cancelled) if self._projection else nullcontext()
        with estimates as fields:
            answers = []
            for number, problem in enumerate(problems):
                with self._finished(problem, keep, cancelled, fields[number] if fields else None, needs) as finished:
                    answers.append(read(finished))
            return answers

    @contextmanager
    def _finished(
        self, problem: Problem, keep: CellFilter, cancelled: Event, estimate: dict[str, Any] | None, needs: Needs
    ) -> Iterator[Finished]:
        room = self._room
        while True:
            search = Search(self._model, problem, room, cancelled)
            with arena_for(search.size, needs.lasting, nested=estimate is not None) as arena:
                try:
                    search.start(arena)
                    search.add_facts(problem)
                    if needs.events:
                        search.memory.set(
                            events=np.empty(needs.events * queue.EVENT_FIELDS), event_capacity=needs.events
                        )
                    finished = self._run(search, keep, estimate, needs.edges)
                except OutOfRoom as error:
                    room = error.room
                    continue
                self._room = room if search.size < MOST_KEPT * 3 // 4 else self._room
                yield finished
                return

    def _run(self, search: Search, keep: CellFilter, estimate: dict[str, Any] | None, records: bool) -> Finished:
        model, memory, ordering = self._model, search.memory, self._ordering
        own = [(relation, given) for relation, (_, given) in zip(model.varying, search.given, strict=True)]
        heavy = self._heavy or (self._has_scores and self._heavy_fact(own, search.problem))
        if heavy and ordering and ordering.is_exact and estimate is None:
            raise heavy
        if ordering or (self._has_scores and not heavy and not records and keep == KEEP_ALL):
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
        finished = Finished(search, None)
        finished.pruned = 0 if is_exact or not memory.integer("goal") else left
        return finished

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
            return Solution(
                values, proof_of(search, records[search.memory.array("best_edge")[records] != 0]).hyperedges
            )

        return self._each([problem], keep, NEVER_CANCELLED, read)[0]

    def columns(
        self, problems: Sequence[Problem], keep: CellFilter, relation: Relation, cancelled: Event
    ) -> list[Columns]:
        def read(finished: Finished) -> Columns:
            records = finished.taken([relation])
            values = finished.values(records)
            live = [k for k, value in enumerate(values) if not self._model.semiring.is_zero(value)]
            return finished.columns(relation, records[live], [values[k] for k in live])

        return self._each(problems, keep, cancelled, read)

    def dropped(self, problem: Problem, keep: CellFilter, relation: Relation) -> Columns:
        def read(finished: Finished) -> Columns:
            return finished.columns(relation, finished.dropped.records, finished.dropped.values.tolist())

        return self._each([problem], keep, NEVER_CANCELLED, read)[0]

    def explore(
        self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event, read: Read[Answer], lasting: bool
    ) -> list[Answer]:
        return self._each(problems, keep, cancelled, lambda finished: read(finished.graph()), Needs(True, lasting))

    def trace(self, problem: Problem, keep: CellFilter, most: int) -> Trace:
        read, needs = partial(trace_of, most=most), Needs(events=EVENTS_PER_STEP * most + 100_000)
        return self._each([problem], keep, NEVER_CANCELLED, read, needs)[0]

    def estimate_items(self, problem: Problem) -> int:
        return self._projection.item_count(problem) if self._projection else 0

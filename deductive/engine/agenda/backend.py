"""The agenda as a back end of the solver: chooses how each problem is searched, and answers from the search."""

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
    """What a caller needs of a search beyond the goal's value.

    Attributes:
        edges: whether every hyperedge must be recorded.
        lasting: whether the search's memory must outlive the call.
        events: how many pushes and pops to note for a trace.
    """

    edges: bool = False
    lasting: bool = False
    events: int = 0


USUAL = Needs()


def _selects_by_size(semiring: Semiring[Any], samples: Sequence[Any]) -> bool:
    """Tests on sample values that plus always picks the larger of two, or always the smaller."""
    ranked = sorted({*samples, semiring.zero, semiring.one}, reverse=semiring.one < semiring.zero)
    return all(semiring.plus(worse, better) == better for worse, better in pairwise(ranked))


class Agenda(Backend):
    """Runs any system by popping items from a priority queue and drawing their conclusions.

    It is the only back end for best-first search and A*, and the only compiled one for rules that have no order.
    """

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
        # Whether a value is one float and plus selects, so that a search can go by score.
        self._has_scores = semiring in (VITERBI, BOOLEAN) or (
            semiring.selective and model.compiled is not None and not model.compiled.is_tuple
        )
        if ordering and not (self._has_scores and _selects_by_size(semiring, model.values)):
            raise OptionError(
                f"{ordering.name} ranks items by value, so it needs a semiring whose plus picks the better of two "
                f"floats, and {semiring.name} does not select by the size of a float: use viterbi, or the strategy "
                "exhaustive"
            )
        self._pruner = Pruner(model, strategy.passes(), ranked_by) if strategy.prunes else None
        self._user_priority = (
            UserFunction(ordering.function, model, in_cell=False) if ordering and ordering.function else None
        )
        self._estimator = None
        if isinstance(ordering, AStar) and not self._user_priority:
            try:
                self._estimator = make_estimator(model, ordering.projection)
            except (NoOrder, RuleError) as error:
                message = (
                    "astar is bestfirst here: it cannot compute an estimate from coarse versions of the rules of "
                    f"{program.name}. In those, {error}"
                )
                warnings.warn(message, DeductiveWarning, 4)
        self._fixed_weight_error = self._weight_error([*model.given.items()], fixed) if self._has_scores else None
        if self._fixed_weight_error and ordering and ordering.is_exact and not self._estimator:
            raise self._fixed_weight_error

    @property
    def source(self) -> str:
        return self._model.source.text

    def _weight_error(self, given: Sequence[tuple[Relation | None, Given]], problem: Problem) -> OptionError | None:
        """Looks for a weight above one, and returns the error that an exact best-first search raises for it."""
        for relation, facts in given:
            if (fact := facts.first_above_one(self._model.semiring)) is None:
                continue
            what: object
            if relation is None:
                what = f"the rule `{self._model.program.rules[self._model.joins.clauses[fact].number]}`"
            else:
                what = Item(relation, decoded(relation.sorts, facts.columns[[fact]], problem.vocabularies)[0])
            return weight_above_one(self._ordering.name if self._ordering else "", what, facts.shown_weight(fact))
        return None

    def batch_size(self, problem: Problem) -> int:
        return self._estimator.batch_size(problem) if self._estimator else 1

    def _search_each(
        self,
        problems: Sequence[Problem],
        keep: CellFilter,
        cancelled: Event,
        read: Callable[[Finished], Answer],
        needs: Needs = USUAL,
    ) -> list[Answer]:
        """Searches each problem in turn, and returns what `read` makes of each finished search."""
        estimates = self._estimator.estimates(problems, cancelled) if self._estimator else nullcontext()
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
        """Searches one problem, starting again with more room whenever it runs out, and lends the result."""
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
                # The next problem starts with this much room, unless its arena would be too large to keep.
                if search.size < MOST_KEPT * 3 // 4:
                    self._room = room
                yield finished
                return

    def _run(self, search: Search, keep: CellFilter, estimate: dict[str, Any] | None, must_record: bool) -> Finished:
        """Runs the search by score where that is right, and otherwise records its hyperedges."""
        model, memory, ordering = self._model, search.memory, self._ordering
        given_facts = [(relation, given) for relation, (_, given) in zip(model.varying, search.given, strict=True)]
        weight_error = self._fixed_weight_error
        if self._has_scores and not weight_error:
            weight_error = self._weight_error(given_facts, search.problem)
        if weight_error and ordering and ordering.is_exact and estimate is None:
            raise weight_error
        if ordering or (self._has_scores and not weight_error and not must_record and keep == KEEP_ALL):
            return self._run_by_score(search, estimate)
        evaluator = Evaluator(search)
        memory.set(recording=True)
        if self._pruner and keep != KEEP_ALL:
            return Finished(search, evaluator, self._pruner.run(search, evaluator, keep))
        memory.set(tag_role=model.roles())
        search.finish("search")
        return Finished(search, evaluator)

    def _run_by_score(self, search: Search, estimate: dict[str, Any] | None) -> Finished:
        """Runs a search that keeps only each item's best hyperedge, and pops items by priority.

        With no weight above one, this is also the cheapest exhaustive search: it just goes on after the goal is popped.
        """
        model, memory, semiring = self._model, search.memory, self._model.semiring
        is_exact = self._ordering is None or self._ordering.is_exact
        if model.compiled:
            search.write_values(model.numbers, [model.compiled.encode(given.values) for _, given in search.given])
            memory.set(user_plus=model.compiled.plus.address, user_times=model.compiled.times.address)
        else:
            search.write_values(model.log_weights, [given.log_weights for _, given in search.given])
        memory.set(sign=1 if semiring.one > semiring.zero else -1, stops=self._ordering is not None, reopens=is_exact)
        ordered: Sequence[Any] = model.joins.tags
        if self._user_priority:
            ordered = list(self._user_priority.relations)
            if is_exact:
                ordered = [*ordered, model.program.goal]
            memory.set(
                order=priorities.BY_ESTIMATE if is_exact else priorities.BY_PRIORITY,
                **self._user_priority.fields(search.problem),
            )
        elif self._estimator and estimate:
            ordered = [*self._estimator.relations, model.program.goal]
            memory.set(order=priorities.BY_CHART, **estimate)
        memory.set(tag_role=model.roles(ordered))
        search.finish("search")
        finished = Finished(search, None)
        if not is_exact and memory.integer("goal"):
            # What an inexact search left on the agenda, or did not reopen, might have given a better proof.
            finished.pruned = memory.integer("pushed") - memory.integer("popped") + memory.integer("ignored")
        return finished

    def solve(self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event) -> list[Outcome]:
        return self._search_each(problems, keep, cancelled, self._outcome)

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
            records = finished.popped([relation for relation in declared if relation not in program.unweighted])
            return Solution(
                values, proof_of(search, records[search.memory.array("best_edge")[records] != 0]).hyperedges
            )

        return self._search_each([problem], keep, NEVER_CANCELLED, read)[0]

    def columns(
        self, problems: Sequence[Problem], keep: CellFilter, relation: Relation, cancelled: Event
    ) -> list[Columns]:
        def read(finished: Finished) -> Columns:
            records = finished.popped([relation])
            values = finished.values(records)
            live = [k for k, value in enumerate(values) if not self._model.semiring.is_zero(value)]
            return finished.columns(relation, records[live], [values[k] for k in live])

        return self._search_each(problems, keep, cancelled, read)

    def dropped(self, problem: Problem, keep: CellFilter, relation: Relation) -> Columns:
        def read(finished: Finished) -> Columns:
            return finished.columns(relation, finished.dropped.records, finished.dropped.values.tolist())

        return self._search_each([problem], keep, NEVER_CANCELLED, read)[0]

    def explore(
        self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event, read: Read[Answer], lasting: bool
    ) -> list[Answer]:
        return self._search_each(
            problems, keep, cancelled, lambda finished: read(finished.graph()), Needs(True, lasting)
        )

    def trace(self, problem: Problem, keep: CellFilter, most: int) -> Trace:
        """Searches the problem, and returns its first `most` steps."""
        read, needs = partial(trace_of, most=most), Needs(events=EVENTS_PER_STEP * most + 100_000)
        return self._search_each([problem], keep, NEVER_CANCELLED, read, needs)[0]

    def estimate_items(self, problem: Problem) -> int:
        return self._estimator.item_count(problem) if self._estimator else 0

"""Rules, a semiring and a strategy, ready to run on any number of problems."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from itertools import islice
from threading import Event
from typing import TYPE_CHECKING, Any, TypeVar

from deductive.engine.backend import NEVER_CANCELLED, Backend, Columns, Interpreter
from deductive.engine.chart import Chart
from deductive.engine.choice import BackendName, choose_backend
from deductive.engine.dense.backend import Dense
from deductive.engine.planning.joins import plan_joins
from deductive.engine.planning.plan import make_plan
from deductive.engine.problem import Inputs, Problem
from deductive.errors import InputError, LimitError, OptionError
from deductive.limits import DEFAULT_MAX_ITEMS, INTERPRETED_MAX_ITEMS, WINDOW
from deductive.logic import Atom, Item, Labels, Relation, System
from deductive.semirings import Semiring, as_semiring, is_builtin
from deductive.strategies import Strategy, as_strategy
from deductive.strategies.strategy import KEEP_ALL

if TYPE_CHECKING:
    from deductive.engine.agenda.growing import GrowingChart
    from deductive.engine.agenda.model import Model

Answer = TypeVar("Answer")
Solve = Callable[[Sequence[Problem], Event], list[Answer]]


class Solver:
    """Runs a deduction system.

    Args:
        system: the rules. Later changes to it do not reach this solver.
        inputs: the inputs that have no positions and are not `per_run`, by name. The others are given to each run.
        semiring: a `Semiring`, or "viterbi", "inside", "count" or "boolean".
        strategy: a `Strategy`, or its spelling, such as "topk:5".
        labels: for a sort of labels, what the indices of arrays stand for, and the order that breaks ties.
        backend: "dense", "agenda" or "interpreter"; by default the fastest that can run the system.
        max_items: the most items that an agenda or the interpreter may derive for one problem.

    Attributes:
        rules: those that it runs, which derivations give the numbers of.
        reason: why its back end was chosen.
    """

    def __init__(
        self,
        system: System,
        inputs: Mapping[str, object] | None = None,
        *,
        semiring: Semiring[Any] | str = "viterbi",
        strategy: Strategy | str = "exhaustive",
        labels: Mapping[Labels, Sequence[Hashable]] | None = None,
        backend: BackendName | None = None,
        max_items: int | None = None,
    ) -> None:
        if max_items is not None and not 1 <= max_items <= 1 << 28:
            raise OptionError(f"the most items must be between 1 and {1 << 28:,}, not {max_items}")
        self.semiring, self.strategy = as_semiring(semiring), as_strategy(strategy)
        self._program = program = system.freeze().without_filters if self.strategy.prunes else system.freeze()
        self.rules = program.rules
        self._passes = self.strategy.passes()
        chosen, self.reason = choose_backend(program, self.semiring, self.strategy, backend)
        may_be_endless = chosen == "interpreter" and not all(rule.is_plain for rule in program.rules)
        max_items = max_items or (INTERPRETED_MAX_ITEMS if may_be_endless else DEFAULT_MAX_ITEMS)
        self._inputs = Inputs(program, inputs or {}, labels or {}, is_builtin(self.semiring), max_items)
        self._backend: Backend
        if chosen == "dense":
            try:
                self._backend = Dense(
                    make_plan(program), self._inputs.fixed, self.semiring, self.strategy.prunes, self._agenda
                )
            except LimitError as error:
                if backend:
                    raise
                self._backend, self.reason = self._agenda(), str(error)
        else:
            self._backend = self._agenda() if chosen == "agenda" else Interpreter(program, self.semiring)

    def _agenda(self) -> Backend:
        # A dense run's start-up has no time to spare for these imports.
        from deductive.engine.agenda.backend import Agenda

        return Agenda(self._program, self._inputs.fixed, self.semiring, self.strategy)

    @property
    def backend(self) -> str:
        return self._backend.name

    @property
    def source(self) -> str | None:
        """The Python source of the kernel, if there is one."""
        return self._backend.source

    def start(self) -> GrowingChart:
        """An exhaustive chart without a problem's facts, which can then be added a few at a time."""
        from deductive.engine.agenda.growing import GrowingChart

        return GrowingChart(self._growing, self._inputs)

    @cached_property
    def _growing(self) -> Model:
        from deductive.engine.agenda.model import Model

        joins = plan_joins(self._program, self.semiring.commutative, incremental=True)
        return Model(joins, self._inputs.fixed, self.semiring)

    def run(self, mask: Iterable[Atom | Item] | None = None, /, **inputs: object) -> Chart:
        """Solves one problem, given the inputs that have positions.

        With a mask, only its items may enter a cell; the rules that stay within a cell then apply freely.
        """
        if isinstance(mask, Mapping):
            raise InputError("give a problem's inputs by name, as in run(**inputs)")
        if mask is not None and self._program.cell is None:
            raise OptionError(f"a mask applies to the items of a cell: call cell(…) on the system {self._program.name}")
        return self._solve([self._inputs.problem(inputs, mask)], NEVER_CANCELLED)[0]

    def run_all(self, problems: Iterable[Mapping[str, object]], jobs: int | None = None) -> Iterator[Chart]:
        """Solves many problems, lazily and in order. Those of one size share vectors; `jobs` threads run them."""
        for answer in self.attempt_all(problems, jobs):
            if isinstance(answer, LimitError):
                raise answer
            assert answer is not None
            yield answer

    def attempt_all(
        self, problems: Iterable[Mapping[str, object] | None], jobs: int | None = None
    ) -> Iterator[Chart | LimitError | None]:
        """Like `run_all`, but a problem past a limit gives its error in place of a chart, and None gives None."""
        return self._each(problems, jobs, self._solve)

    def tabulate(
        self, relation: Relation, problems: Iterable[Mapping[str, object] | None], jobs: int | None = None
    ) -> Iterator[Columns | LimitError | None]:
        """Like `attempt_all`, with the items of one type in place of each chart. It prunes nothing."""
        return self._each(problems, jobs, lambda batch, stop: self._backend.columns(batch, KEEP_ALL, relation, stop))

    def _each(
        self, problems: Iterable[Mapping[str, object] | None], jobs: int | None, solve: Solve[Answer]
    ) -> Iterator[Answer | LimitError | None]:
        if isinstance(problems, Mapping):
            raise InputError("run_all takes many problems, each a dict of inputs; give one to run(**inputs)")
        jobs, pending, cancelled = thread_count(jobs), iter(problems), Event()
        with ExitStack() as stack:
            pool = ThreadPoolExecutor(jobs)
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            stack.callback(cancelled.set)
            # Each is read before the next is asked for, since a generator may reuse its dict or its arrays.
            while given := [None if each is None else self._inputs.problem(each) for each in islice(pending, WINDOW)]:
                window = {k: problem for k, problem in enumerate(given) if problem is not None}
                batches = self._batches(window)
                running: dict[int, Future[list[Answer | LimitError]]] = {
                    first: pool.submit(_attempt, solve, [window[k] for k in numbers], cancelled)
                    for first, numbers in batches.items()
                    if jobs > 1 and len(batches) > 1
                }
                answers: dict[int, Answer | LimitError] = {}
                for number in range(len(given)):
                    if numbers := batches.get(number):
                        own = [window[k] for k in numbers]
                        found = running.pop(number).result() if running else _attempt(solve, own, cancelled)
                        answers.update(zip(numbers, found, strict=True))
                    yield answers.pop(number, None)

    def _batches(self, problems: Mapping[int, Problem]) -> dict[int, list[int]]:
        """The problems' numbers in batches, by the first of each and in that order."""
        by_size: dict[tuple[int, ...], list[int]] = {}
        for number, problem in problems.items():
            by_size.setdefault(tuple(problem.sizes.values()), []).append(number)
        batches = []
        for numbers in by_size.values():
            try:
                most = self._backend.batch_size(problems[numbers[0]])
            except LimitError:
                most = 1
            count = -(-len(numbers) // most)
            batches += [numbers[len(numbers) * k // count : len(numbers) * (k + 1) // count] for k in range(count)]
        return {numbers[0]: numbers for numbers in sorted(batches)}

    def _solve(self, problems: Sequence[Problem], cancelled: Event) -> list[Chart]:
        """The one driver of every strategy."""
        charts: dict[int, Chart] = {}
        unsolved = list(range(len(problems)))
        for keep in self._passes:
            outcomes = self._backend.solve([problems[k] for k in unsolved], keep, cancelled)
            for number, outcome in zip(unsolved, outcomes, strict=True):
                charts[number] = Chart(self._program, self.semiring, self._backend, problems[number], keep, outcome)
            unsolved = [number for number in unsolved if charts[number].pruned and not charts[number].proved]
            if not unsolved:
                break
        return list(charts.values())


def _attempt(solve: Solve[Answer], problems: Sequence[Problem], cancelled: Event) -> list[Answer | LimitError]:
    try:
        return list(solve(problems, cancelled))
    except LimitError as error:
        if len(problems) == 1:
            return [error.with_traceback(None)]
    return [_attempt(solve, [problem], cancelled)[0] for problem in problems]


def thread_count(jobs: int | None) -> int:
    if jobs is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if jobs < 1:
        raise OptionError(f"the number of jobs must be 1 or more, not {jobs}")
    return jobs

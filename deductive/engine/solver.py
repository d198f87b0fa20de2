"""Rules, a semiring and a strategy, ready to run on any number of problems."""

import os
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from threading import Event
from typing import Any, Literal

from deductive.engine.backend import Backend, Interpreter
from deductive.engine.chart import Chart
from deductive.engine.dense.backend import Dense
from deductive.engine.dense.evaluation import METHODS
from deductive.engine.planning.plan import make_plan
from deductive.engine.planning.schedule import NoOrder
from deductive.engine.problem import Inputs, Problem
from deductive.errors import DeductiveWarning, InputError, LimitError, OptionError
from deductive.limits import WINDOW
from deductive.logic import Atom, Item, Labels, System
from deductive.logic.system import Program
from deductive.semirings import Semiring, as_semiring
from deductive.strategies import Strategy, as_strategy


class Solver:
    """Runs a deduction system.

    Args:
        system: the rules. Later changes to it do not reach this solver.
        inputs: the inputs that have no positions, by name. The others are given to each run.
        semiring: a `Semiring`, or "viterbi", "inside", "count" or "boolean".
        strategy: a `Strategy`, or its spelling, such as "topk:5".
        labels: for a sort of labels, what the indices of arrays stand for, and the order that breaks ties.
        backend: "dense" or "interpreter"; by default the dense one, if it can run the system.
    """

    def __init__(
        self,
        system: System,
        inputs: Mapping[str, object] | None = None,
        *,
        semiring: Semiring[Any] | str = "viterbi",
        strategy: Strategy | str = "exhaustive",
        labels: Mapping[Labels, Sequence[Hashable]] | None = None,
        backend: Literal["dense", "interpreter"] | None = None,
    ) -> None:
        self._program = system.freeze()
        self.semiring, self.strategy = as_semiring(semiring), as_strategy(strategy)
        self._passes = self.strategy.passes()
        if self.strategy.prunes and self._program.cell is None:
            raise OptionError(f"pruning needs to know which items compete: call {system.name}.cell(…)")
        self._inputs = Inputs(self._program, inputs or {}, labels or {}, numeric=self.semiring in METHODS)
        self._backend = self._choose_backend(self._program, backend)

    def _choose_backend(self, program: Program, wanted: str | None) -> Backend:
        if wanted not in (None, "dense", "interpreter"):
            raise OptionError(f"unknown back end {wanted!r}: choose dense or interpreter")
        if wanted == "interpreter":
            reason = "the interpreter was asked for"
        elif self.semiring not in METHODS:
            reason = f"the {self.semiring.name} semiring does not compile"
        else:
            try:
                return Dense(make_plan(program), self._inputs.fixed, self.semiring, self.strategy.prunes)
            except NoOrder as error:
                reason = str(error)
            if wanted is None and not self.strategy.prunes:
                warnings.warn(f"{program.name} is interpreted, which is slow: {reason}", DeductiveWarning, 3)
        if wanted == "dense":
            raise OptionError(f"the dense back end cannot run {program.name}: {reason}")
        if self.strategy.prunes:
            raise OptionError(f"pruning needs the dense back end, but {reason}")
        return Interpreter(program, self.semiring)

    @property
    def backend(self) -> str:
        return self._backend.name

    @property
    def source(self) -> str | None:
        """The Python source of the kernel, if there is one."""
        return self._backend.source if isinstance(self._backend, Dense) else None

    def run(self, mask: Iterable[Atom | Item] | None = None, /, **inputs: object) -> Chart:
        """Solves one problem, given the inputs that have positions.

        With a mask, only its items may enter a cell; the rules that stay within a cell then apply freely.
        """
        if isinstance(mask, Mapping):
            raise InputError("give a problem's inputs by name, as in run(**inputs)")
        if mask is not None and self._program.cell is None:
            raise OptionError(f"a mask applies to the items of a cell: call {self._program.name}.cell(…)")
        return self._solve([self._inputs.problem(inputs, mask)], Event())[0]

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
        if isinstance(problems, Mapping):
            raise InputError("run_all takes many problems, each a dict of inputs; give one to run(**inputs)")
        jobs, pending, cancelled = thread_count(jobs), iter(problems), Event()
        with ExitStack() as stack:
            pool = ThreadPoolExecutor(jobs)
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            stack.callback(cancelled.set)
            while given := list(islice(pending, WINDOW)):
                window = {k: self._inputs.problem(inputs) for k, inputs in enumerate(given) if inputs is not None}
                batches = self._batches(window)
                running: dict[int, Future[list[Chart | LimitError]]] = {
                    first: pool.submit(self._attempt, [window[k] for k in numbers], cancelled)
                    for first, numbers in batches.items()
                    if jobs > 1 and len(batches) > 1
                }
                answers: dict[int, Chart | LimitError] = {}
                for number in range(len(given)):
                    if numbers := batches.get(number):
                        own = [window[k] for k in numbers]
                        found = running.pop(number).result() if running else self._attempt(own, cancelled)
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

    def _attempt(self, problems: Sequence[Problem], cancelled: Event) -> list[Chart | LimitError]:
        try:
            return list(self._solve(problems, cancelled))
        except LimitError as error:
            if len(problems) == 1:
                return [error.with_traceback(None)]
        return [self._attempt([problem], cancelled)[0] for problem in problems]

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


def thread_count(jobs: int | None) -> int:
    if jobs is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if jobs < 1:
        raise OptionError(f"the number of jobs must be 1 or more, not {jobs}")
    return jobs

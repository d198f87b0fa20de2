"""Rules, a semiring and a strategy, ready to run on any number of problems."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from itertools import islice
from math import prod
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

from deductive._util.limits import DEFAULT_MAX_ITEMS, INTERPRETED_MAX_ITEMS, check_count
from deductive.engine.backend.interface import NEVER_CANCELLED, Answer, Columns, Read
from deductive.engine.forest.hypergraph import FixedCounts, Hypergraph
from deductive.engine.forest.proofs import Proof
from deductive.engine.forest.proving import best_proofs, sampled_proofs
from deductive.engine.inputs.problem import Inputs, Problem
from deductive.engine.plan.joins import plan_joins
from deductive.engine.solver.batching import Bulk, Solve, Task, in_order
from deductive.engine.solver.chart import Chart
from deductive.engine.solver.choice import BackendName, choose_backend
from deductive.engine.solver.posterior import ExpectedCounts, Posterior, check_relation, posteriors
from deductive.engine.solver.runner import Runner
from deductive.errors import InputError, LimitError, OptionError
from deductive.logic import Atom, Constraints, Item, Labels, Relation, System
from deductive.semirings import ENTROPY, INSIDE, VITERBI, Semiring, as_semiring, takes_numbers
from deductive.strategies import Strategy, as_strategy
from deductive.strategies.strategy import KEEP_ALL

if TYPE_CHECKING:
    from deductive.engine.agenda.growing import GrowingChart
    from deductive.engine.agenda.model import AgendaModel
    from deductive.engine.dense.subsymbols.refinement import Refinement
    from deductive.engine.solver.constraining import Constrainer

Given = Mapping[str, object]
# Answers are worked out ahead only until they hold about so many proofs, or the items of so many cells.
PROOFS_AHEAD, CELLS_AHEAD = 50_000, 40_000


def proofs_bulk(count: int) -> Bulk:
    return lambda _: count / PROOFS_AHEAD


def _items_bulk(problem: Problem) -> float:
    return prod(size + 1 for size in problem.sizes.values()) ** 2 / CELLS_AHEAD


class Solver:
    """Runs a deduction system.

    Args:
        system: the rules. Later changes to it do not reach this solver.
        inputs: the inputs that have no positions and are not `per_run`, by name. The others are given to each run.
        semiring: a `Semiring`, or "viterbi", "inside", "count", "boolean" or "entropy".
        strategy: a `Strategy`, or its spelling, such as "topk:5".
        labels: for a sort of labels, what the indices of arrays stand for, and the order that breaks ties.
        backend: "dense", "agenda" or "interpreter"; by default the fastest that can run the system.
        max_items: the most items that an agenda or the interpreter may derive for one problem.
        refinements: subsymbols for the labels, from coarse to fine. Each prunes for the next. The last gives the
            values, and Viterbi finds the proof whose rules' probabilities have the greatest product.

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
        refinements: Sequence[Refinement] = (),
    ) -> None:
        if max_items is not None and not 1 <= max_items <= 1 << 28:
            raise OptionError(f"the most items must be between 1 and {1 << 28:,}, not {max_items}")
        self.semiring, self.strategy = as_semiring(semiring), as_strategy(strategy)
        self._program = program = system.freeze().without_filters if self.strategy.prunes else system.freeze()
        self.rules = program.rules
        choice = choose_backend(program, self.semiring, self.strategy, backend, bool(refinements))
        may_be_endless = choice.backend == "interpreter" and not all(rule.is_plain for rule in program.rules)
        max_items = max_items or (INTERPRETED_MAX_ITEMS if may_be_endless else DEFAULT_MAX_ITEMS)
        self._inputs = Inputs(program, inputs or {}, labels or {}, takes_numbers(self.semiring), max_items)
        fixed = self._inputs.fixed._replace(refinements=tuple(refinements))
        self._runner = Runner(program, fixed, self.semiring, self.strategy, backend, choice=choice)
        self.reason = self._runner.reason
        self._others: dict[Semiring[Any], Solver] = {}

    @property
    def backend(self) -> str:
        return self._runner.backend.name

    @property
    def source(self) -> str | None:
        """The Python source of the kernel, if there is one."""
        return self._runner.backend.source

    def under(self, semiring: Semiring[Any]) -> Solver:
        """One with the same inputs that keeps the same items, in a built-in semiring. It does not stop at the goal."""
        if (runner := self._runner.under(semiring)) is self._runner:
            return self
        if semiring not in self._others:
            twin = self._others[semiring] = copy(self)
            twin.semiring, twin.strategy, twin.reason = semiring, runner.strategy, runner.reason
            twin._runner, twin._others = runner, {}
            for name in ("_growing", "_constrainer"):
                vars(twin).pop(name, None)
        return self._others[semiring]

    def start(self) -> GrowingChart:
        """An exhaustive chart without a problem's facts, which can then be added a few at a time."""
        from deductive.engine.agenda.growing import GrowingChart

        if self._runner.fixed.refinements:
            raise OptionError("a chart with subsymbols cannot grow: give each problem whole")
        return GrowingChart(self._growing, self._inputs)

    @cached_property
    def _growing(self) -> AgendaModel:
        from deductive.engine.agenda.model import AgendaModel

        joins = plan_joins(self._program, self.semiring.commutative, incremental=True)
        return AgendaModel(joins, self._inputs.fixed, self.semiring)

    def run(self, mask: Iterable[Atom | Item] | None = None, /, **inputs: object) -> Chart:
        """Solves one problem, given the inputs that have positions, and any `constraints=Constraints(…)`.

        With a mask, only its items may enter a cell; the rules that stay within a cell then apply freely.
        """
        if isinstance(mask, Mapping):
            raise InputError("give a problem's inputs by name, as in run(**inputs)")
        if mask is not None and self._program.cell is None:
            raise OptionError(f"a mask applies to the items of a cell: call cell(…) on the system {self._program.name}")
        runner, problem = self._task(inputs, mask)
        return _charts(runner, [problem], NEVER_CANCELLED)[0]

    def run_all(self, problems: Iterable[Given], jobs: int | None = None) -> Iterator[Chart]:
        """Solves many problems, lazily and in order. Those of one size share vectors; `jobs` threads run them."""
        return _strictly(self.attempt_all(problems, jobs))

    def attempt_all(
        self, problems: Iterable[Given | None], jobs: int | None = None
    ) -> Iterator[Chart | LimitError | None]:
        """Like `run_all`, but a problem past a limit gives its error in place of a chart, and None gives None."""
        return in_order(self._tasks(problems), jobs, _charts)

    def tabulate(
        self, relation: Relation, problems: Iterable[Given | None], jobs: int | None = None
    ) -> Iterator[Columns | LimitError | None]:
        """Like `attempt_all`, with the items of one type in place of each chart. It prunes nothing."""

        def solve(runner: Runner, batch: Sequence[Problem], cancelled: Event) -> list[Columns]:
            if runner is not self._runner:
                raise OptionError("tabulate takes no constraints: use run_all")
            backend = runner.backend if runner.semiring is not ENTROPY else runner.item_backend
            return backend.columns(batch, KEEP_ALL, relation, cancelled)

        return in_order(self._tasks(problems), jobs, solve)

    def kbest_all(self, problems: Iterable[Given], k: int, jobs: int | None = None) -> Iterator[list[Proof]]:
        """As `Chart.kbest` for each problem, in batches."""
        bulk = proofs_bulk(check_count(k, "proofs"))
        return _strictly(
            self.under(VITERBI).ask_all(problems, lambda graph: [*islice(best_proofs(graph), k)], jobs, bulk)
        )

    def sample_all(
        self, problems: Iterable[Given], count: int = 1, seed: int | None = None, jobs: int | None = None
    ) -> Iterator[list[Proof]]:
        """As `Chart.sample` for each problem, in batches."""

        def read(graph: Hypergraph) -> list[Proof]:
            return [*islice(sampled_proofs(graph, seed), count)]

        return _strictly(self.under(INSIDE).ask_all(problems, read, jobs, proofs_bulk(check_count(count, "samples"))))

    def posterior(self, **inputs: object) -> Posterior:
        """As `run(…).posterior()`, without the first run."""
        return next(self.posterior_all([inputs], jobs=1))

    def posterior_all(
        self, problems: Iterable[Given], of: Relation | Iterable[Relation] | None = None, jobs: int | None = None
    ) -> Iterator[Posterior]:
        """In batches. The counts `of` these relations come at once: by default all items, and the problems' inputs."""
        relations = list(self._program.relations if of is None else [of] if isinstance(of, Relation) else of)
        for relation in relations:
            check_relation(self._program, relation)

        solve = partial(posteriors, relations=relations)
        bulk = None if all(relation.is_input for relation in relations) else _items_bulk
        return _strictly(in_order(self.under(INSIDE)._tasks(problems), jobs, solve, bulk))

    def expected_counts(
        self, problems: Iterable[Given], weights: Sequence[float] | None = None, jobs: int | None = None
    ) -> ExpectedCounts:
        """Of the rules and the fixed inputs, summed over the problems, each of which counts as often as its weight."""
        if weights is not None and not all(0 < weight < np.inf for weight in weights):
            raise InputError("the problems' weights must be finite numbers above zero")
        tasks = self.under(INSIDE)._tasks(problems, True, weights)
        sums, log_totals = FixedCounts.none(self._program, self._inputs.fixed), []
        for value, counts in _strictly(in_order(tasks, jobs, _asking(lambda g: (g.value, g.fixed_counts())))):
            log_totals.append(value)
            if counts:
                sums.add(counts)
        return ExpectedCounts(np.array(log_totals), sums, self._runner)

    def ask_all(
        self,
        problems: Iterable[Given | None],
        read: Read[Answer],
        jobs: int | None = None,
        bulk: Bulk | None = None,
    ) -> Iterator[Answer | LimitError | None]:
        """Like `attempt_all`, with what `read` makes of each problem's hypergraph. For Viterbi and inside."""
        return in_order(self._tasks(problems, numbered=True), jobs, _asking(read), bulk)

    def _tasks(
        self,
        problems: Iterable[Given | None],
        numbered: bool = False,
        weights: Sequence[float] | None = None,
    ) -> Iterator[Task | LimitError | None]:
        """Each is read before the next is asked for, since a generator may reuse its dict or its arrays."""
        if isinstance(problems, Mapping):
            raise InputError("run_all takes many problems, each a dict of inputs; give one to run(**inputs)")
        for number, given in enumerate(problems):
            if weights is not None and number >= len(weights):
                raise InputError(f"there are more problems than the {len(weights)} weights")
            try:
                task = None if given is None else self._task(given, None)
                if task and numbered:
                    weight = 1.0 if weights is None else weights[number]
                    task = task[0], task[1]._replace(number=number, weight=weight)
            except LimitError as error:
                yield error
            else:
                yield task

    def _task(self, given: Given, mask: Iterable[Atom | Item] | None) -> Task:
        if not isinstance(constraints := given.get("constraints"), Constraints):
            return self._runner, self._inputs.problem(given, mask)
        if mask is not None:
            raise OptionError("give a mask or constraints, not both")
        problem = self._inputs.problem({name: value for name, value in given.items() if name != "constraints"})
        return self._constrainer.task(problem, constraints) if constraints else (self._runner, problem)

    @cached_property
    def _constrainer(self) -> Constrainer:
        from deductive.engine.solver.constraining import Constrainer

        return Constrainer(self._runner)


def _charts(runner: Runner, problems: Sequence[Problem], cancelled: Event) -> list[Chart]:
    return [Chart(runner, own, *found) for own, found in zip(problems, runner.solve(problems, cancelled), strict=True)]


def _asking(read: Read[Answer]) -> Solve[Answer]:
    return lambda runner, problems, cancelled: runner.explore(problems, cancelled, read)


def _strictly(answers: Iterator[Answer | LimitError | None]) -> Iterator[Answer]:
    for answer in answers:
        if isinstance(answer, LimitError):
            raise answer
        assert answer is not None
        yield answer

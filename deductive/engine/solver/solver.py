"""`Solver`: rules, a semiring and a strategy, ready to run on any number of problems."""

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

# One problem's inputs, by name.
Given = Mapping[str, object]
# To bound memory, answers are worked out ahead only until they hold about this many proofs, or this many cells.
PROOFS_AHEAD, CELLS_AHEAD = 50_000, 40_000


def proofs_bulk(count: int) -> Bulk:
    """The `Bulk` of answers that each hold `count` proofs."""
    return lambda _: count / PROOFS_AHEAD


def _items_bulk(problem: Problem) -> float:
    return prod(size + 1 for size in problem.sizes.values()) ** 2 / CELLS_AHEAD


class Solver:
    """Runs a deduction system, in a semiring and with a strategy, on any number of problems.

    A problem is one set of values for the inputs that have positions, such as a sentence and its length. The other
    inputs, such as a grammar, are fixed when the solver is made. The first run compiles a kernel, which is cached on
    disk.

    >>> from deductive import Position, Solver, System, variables
    >>> stairs = System("stairs")
    >>> i, n = variables("i n")
    >>> reach, top = stairs.item("reach", Position), stairs.input("top", Position)
    >>> reach[0] += 1
    >>> reach[i] += reach[i - 1] + reach[i - 2]
    >>> stairs.goal += reach[n] * top[n]
    >>> Solver(stairs, semiring="count", backend="interpreter").run(top=10).value
    89

    Args:
        system: the rules. Later changes to it do not affect this solver.
        inputs: the fixed inputs, by name: those that have no positions and are not `per_run`. Each is a dict from facts
            to weights, a collection of facts, an array with an axis for each field, `LogWeights` or `Facts`.
        semiring: a `Semiring`, or "viterbi", "inside", "count", "boolean" or "entropy".
        strategy: a `Strategy`, or its spelling, such as "topk:5".
        labels: for a sort of labels, a list of them. It says which label each index of an array stands for, and ties go
            to the earlier label.
        backend: "dense", "agenda" or "interpreter"; by default the fastest that can run the system.
        max_items: the most items that an agenda or the interpreter may derive for one problem.
        refinements: subsymbols for the labels, from coarse to fine. Each prunes for the next. The last gives the
            values, and Viterbi finds the proof whose rules' posterior probabilities have the greatest product.

    Attributes:
        semiring: the `Semiring` in use.
        strategy: the `Strategy` in use.
        rules: the rules that it runs. A derivation names a rule by its index here.
        reason: why its back end was chosen.

    Raises:
        RuleError: if the system is incomplete.
        InputError: if a fixed input is missing, unknown or malformed.
        OptionError: if an option is not valid, or the options together could give a wrong answer.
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
            raise OptionError(f"max_items (--max-items) must be between 1 and {1 << 28:,}, not {max_items}")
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
        """The name of the back end in use: "dense", "agenda" or "interpreter"."""
        return self._runner.backend.name

    @property
    def source(self) -> str | None:
        """The generated Python source of the kernel, or None if there is no kernel."""
        return self._runner.backend.source

    def under(self, semiring: Semiring[Any]) -> Solver:
        """Return a solver with the same rules, inputs and pruning, in another built-in semiring.

        A strategy that stops at the goal, such as best-first, is replaced by the exhaustive one.

        Args:
            semiring: a built-in semiring, such as `INSIDE`.

        Raises:
            OptionError: if this solver's semiring is a user's own, or inside is asked of a strategy that stops.
        """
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
        """Return an empty chart to which a problem's facts can be added a few at a time, as for prefixes.

        The chart is exhaustive, whatever the solver's strategy.

        Raises:
            OptionError: if the solver has `refinements`.
        """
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
        """Solve one problem.

        Args:
            mask: if given, the only items that may enter a cell from outside it. Rules that stay within a cell, such as
                unary rules, still apply freely. The system must declare a cell.
            **inputs: the inputs that have positions or are `per_run`, by name. Besides the forms of a fixed input, one
                may be a list of tokens or a single fact. `constraints=Constraints(…)` restricts the proofs.

        Returns:
            The chart, whose `value` is that of the goal.

        Raises:
            InputError: if an input is missing, unknown or malformed.
            OptionError: if there is a mask but no cell, or both a mask and constraints.
            LimitError: if the problem needs too many items or too much memory.
            DivergenceError: if a cycle has no finite value.
        """
        if isinstance(mask, Mapping):
            raise InputError("give a problem's inputs by name, as in run(**inputs)")
        if mask is not None and self._program.cell is None:
            raise OptionError(f"a mask applies to the items of a cell: call cell(…) on the system {self._program.name}")
        runner, problem = self._task(inputs, mask)
        return _charts(runner, [problem], NEVER_CANCELLED)[0]

    def run_all(self, problems: Iterable[Given], jobs: int | None = None) -> Iterator[Chart]:
        """Solve many problems. This is faster than `run` for each, as problems of one size are solved in batches.

        Args:
            problems: for each problem, a dict of the keywords that `run` takes. They are read lazily, some way ahead.
            jobs: the number of threads; by default one for each CPU.

        Returns:
            An iterator over the charts, in the order of the problems. It raises the errors that `run` does.
        """
        return _strictly(self.attempt_all(problems, jobs))

    def attempt_all(
        self, problems: Iterable[Given | None], jobs: int | None = None
    ) -> Iterator[Chart | LimitError | None]:
        """Solve many problems as `run_all` does, but go on after one that exceeds a limit.

        Args:
            problems: as for `run_all`. None may stand in place of a problem.
            jobs: the number of threads; by default one for each CPU.

        Returns:
            An iterator that has, for each problem, its chart or its `LimitError`; and None for None.
        """
        return in_order(self._tasks(problems), jobs, _charts)

    def tabulate(
        self, relation: Relation, problems: Iterable[Given | None], jobs: int | None = None
    ) -> Iterator[Columns | LimitError | None]:
        """Find all the items of one type in each of many problems, without pruning.

        Args:
            relation: the type of item.
            problems: as for `attempt_all`, but without constraints.
            jobs: the number of threads; by default one for each CPU.

        Returns:
            An iterator like that of `attempt_all`, with the items' `Columns` in place of each chart.
        """

        def solve(runner: Runner, batch: Sequence[Problem], cancelled: Event) -> list[Columns]:
            if runner is not self._runner:
                raise OptionError("tabulate takes no constraints: use run_all")
            backend = runner.backend if runner.semiring is not ENTROPY else runner.item_backend
            return backend.columns(batch, KEEP_ALL, relation, cancelled)

        return in_order(self._tasks(problems), jobs, solve)

    def kbest_all(self, problems: Iterable[Given], k: int, jobs: int | None = None) -> Iterator[list[Proof]]:
        """Find the `k` best proofs of each of many problems, as `Chart.kbest` does for one.

        Args:
            problems: as for `run_all`.
            k: the most proofs for each problem.
            jobs: the number of threads; by default one for each CPU.

        Returns:
            An iterator with a list for each problem, from the best proof down.
        """
        bulk = proofs_bulk(check_count(k, "proofs"))
        return _strictly(
            self.under(VITERBI).ask_all(problems, lambda graph: [*islice(best_proofs(graph), k)], jobs, bulk)
        )

    def sample_all(
        self, problems: Iterable[Given], count: int = 1, seed: int | None = None, jobs: int | None = None
    ) -> Iterator[list[Proof]]:
        """Draw proofs for each of many problems, as `Chart.sample` does for one.

        Args:
            problems: as for `run_all`.
            count: how many proofs to draw for each problem.
            seed: makes the draws repeatable.
            jobs: the number of threads; by default one for each CPU.

        Returns:
            An iterator with a list of proofs for each problem.
        """

        def read(graph: Hypergraph) -> list[Proof]:
            return [*islice(sampled_proofs(graph, seed), count)]

        return _strictly(self.under(INSIDE).ask_all(problems, read, jobs, proofs_bulk(check_count(count, "samples"))))

    def posterior(self, **inputs: object) -> Posterior:
        """Return the distribution over one problem's proofs. This is `run(…).posterior()`, less one pass.

        Args:
            **inputs: as for `run`.
        """
        return next(self.posterior_all([inputs], jobs=1))

    def posterior_all(
        self, problems: Iterable[Given], of: Relation | Iterable[Relation] | None = None, jobs: int | None = None
    ) -> Iterator[Posterior]:
        """Find the distribution over the proofs of each of many problems.

        Args:
            problems: as for `run_all`.
            of: the relations whose counts are worked out with the batch; by default all types of item, and the
                problems' own inputs. Asking a posterior for any other solves its problem again.
            jobs: the number of threads; by default one for each CPU.

        Returns:
            An iterator with a `Posterior` for each problem.

        Raises:
            OptionError: if a relation is not the system's, or the strategy stops at the first proof.
        """
        relations = list(self._program.relations if of is None else [of] if isinstance(of, Relation) else of)
        for relation in relations:
            check_relation(self._program, relation)

        solve = partial(posteriors, relations=relations)
        bulk = None if all(relation.is_input for relation in relations) else _items_bulk
        return _strictly(in_order(self.under(INSIDE)._tasks(problems), jobs, solve, bulk))

    def expected_counts(
        self, problems: Iterable[Given], weights: Sequence[float] | None = None, jobs: int | None = None
    ) -> ExpectedCounts:
        """Sum the expected counts of the rules and the fixed inputs over many problems: the E step of EM.

        Args:
            problems: as for `run_all`.
            weights: how many times each problem counts; by default once.
            jobs: the number of threads; by default one for each CPU.

        Returns:
            The sums, and each problem's log total weight.

        Raises:
            InputError: if a weight is not a finite number above zero, or there are fewer weights than problems.
        """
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
        """Apply a function to the hypergraph of each of many problems. The semiring must be viterbi or inside.

        Args:
            problems: as for `attempt_all`.
            read: takes a problem's `Hypergraph`, which is valid only during the call, and returns the answer.
            jobs: the number of threads; by default one for each CPU.
            bulk: for large answers, the share of the memory for working ahead that a problem's answer takes.

        Returns:
            An iterator like that of `attempt_all`, with the answer in place of each chart.
        """
        return in_order(self._tasks(problems, numbered=True), jobs, _asking(read), bulk)

    def _tasks(
        self,
        problems: Iterable[Given | None],
        numbered: bool = False,
        weights: Sequence[float] | None = None,
    ) -> Iterator[Task | LimitError | None]:
        """Read each problem before asking for the next, since a generator may reuse its dict or its arrays.

        If `numbered`, each problem records its index and its weight.
        """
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
        """Read one problem, and pair it with its runner. Constraints need the runner of a rewritten system."""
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
    solved = zip(problems, runner.solve(problems, cancelled), strict=True)
    return [Chart(runner, problem, keep, outcome) for problem, (keep, outcome) in solved]


def _asking(read: Read[Answer]) -> Solve[Answer]:
    return lambda runner, problems, cancelled: runner.explore(problems, cancelled, read)


def _strictly(answers: Iterator[Answer | LimitError | None]) -> Iterator[Answer]:
    """Yield the answers, and raise the first `LimitError` among them."""
    for answer in answers:
        if isinstance(answer, LimitError):
            raise answer
        assert answer is not None
        yield answer

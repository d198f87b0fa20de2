"""`Runner`, the layer between a `Solver` and its back end: it builds the back end and runs the strategy's passes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from threading import Event, Lock
from typing import TYPE_CHECKING, Any

from deductive.engine.backend.interface import NEVER_CANCELLED, Answer, Backend, Columns, Outcome, Read
from deductive.engine.backend.precision import check_probabilities, check_ranking, check_value, counts_give_entropy
from deductive.engine.dense.backend import Dense
from deductive.engine.dense.merit import estimate_suits_vectors
from deductive.engine.forest.hypergraph import Hypergraph
from deductive.engine.inputs.problem import Problem
from deductive.engine.plan.plan import make_plan
from deductive.engine.reference.backend import Interpreter
from deductive.engine.reference.pruning import CellPruner
from deductive.engine.solver.choice import BackendChoice, choose_backend
from deductive.errors import LimitError, OptionError
from deductive.logic.rules import Relation
from deductive.logic.system import Program
from deductive.semirings import BOOLEAN, ENTROPY, INSIDE, VITERBI, Semiring, takes_numbers
from deductive.strategies import CellFilter, CoarseToFine, Exhaustive, Strategy
from deductive.strategies.strategy import KEEP_ALL, Ordering

if TYPE_CHECKING:
    from deductive.engine.agenda.backend import Agenda
    from deductive.engine.backend.trace import Trace


def _entropy_outcome(graph: Hypergraph) -> Outcome:
    """The log total and the entropy, from expected counts. That is far faster than the entropy semiring's pairs."""
    check_probabilities(graph.value, [graph.problem])
    return Outcome(ENTROPY.zero if graph.root is None else (graph.value, graph.entropy()), None, graph.pruned)


class Runner:
    """Solves problems with one program and its fixed inputs, in one semiring, by one strategy, on one back end.

    A strategy has one or more passes, each with a `CellFilter`, called `keep`, that says what a cell keeps. A problem
    goes on to the next pass only if pruning lost all its proofs. Questions that need another semiring go to a sibling
    runner, from `under`.

    Args:
        fixed: the inputs that all problems share.
        wanted: the back end that the user asked for, if any.
        ranked_by: the semiring by whose values pruning ranks items. Siblings share it, so as to keep the same items.
        choice: the result of `choose_backend`, if the caller has it already.

    Attributes:
        backend: the back end that was chosen.
        reason: why it was chosen.
    """

    def __init__(
        self,
        program: Program,
        fixed: Problem,
        semiring: Semiring[Any],
        strategy: Strategy,
        wanted: str | None,
        ranked_by: Semiring[Any] | None = None,
        choice: BackendChoice | None = None,
    ) -> None:
        self.program, self.fixed, self.semiring, self.strategy = program, fixed, semiring, strategy
        self._wanted = wanted
        self._ranked_by = ranked_by or (INSIDE if semiring is INSIDE else VITERBI)
        self._passes = strategy.passes()
        self._others: dict[Semiring[Any], Runner] = {}
        self._making = Lock()
        chosen, self.reason = choice or choose_backend(program, semiring, strategy, wanted, bool(fixed.refinements))
        self.backend: Backend = self.under(INSIDE).backend if semiring is ENTROPY else self._make_backend(chosen)

    def _make_backend(self, chosen: str) -> Backend:
        """The chosen back end, with the passes over subsymbols or the coarse pass if there are any."""
        if self.fixed.refinements:
            from deductive.engine.dense.subsymbols.backend import SubsymbolBackend

            return SubsymbolBackend(self.program, self.fixed, self.fixed.refinements, self.semiring, self.strategy)
        if isinstance(self.strategy, CoarseToFine):
            return self._with_coarse_pass(self._make_plain_backend(chosen), self.strategy)
        return self._make_plain_backend(chosen)

    def _with_coarse_pass(self, fine: Backend, strategy: CoarseToFine) -> Backend:
        """Wrap a back end so that it derives only the items that a pass with coarser labels finds likely."""
        from deductive.engine.solver.classes import Classes
        from deductive.engine.solver.coarse_to_fine import CoarseToFineBackend

        if not strategy.projection or not takes_numbers(self.semiring):
            raise OptionError("coarse-to-fine needs a built-in semiring, and CoarseToFine(projection={sort: classes})")
        classes = Classes(self.program, self.fixed, strategy.projection, strategy.priors)
        wanted = "interpreter" if self._wanted == "interpreter" else None
        coarse = Runner(classes.coarsening.program, classes.inputs, INSIDE, Exhaustive(), wanted)
        return CoarseToFineBackend(fine, self.program, classes, coarse.backend)

    def _make_plain_backend(self, chosen: str) -> Backend:
        """The named back end. If the dense one is past a limit and was not asked for, the agenda takes its place."""
        if chosen == "dense":
            try:
                plan, prunes = make_plan(self.program), self.strategy.prunes
                if self.strategy.uses_estimate and not estimate_suits_vectors(plan, self.fixed):
                    raise LimitError(
                        "on the dense back end an estimate can use only two positions of an item, "
                        "which must move together within a level"
                    )
                return Dense(plan, self.fixed, self.semiring, prunes, self._ranked_by, lambda: self.agenda)
            except LimitError as error:
                if self._wanted:
                    raise
                self.reason = str(error)
        return self._make_interpreter() if chosen == "interpreter" else self.agenda

    def _make_interpreter(self) -> Interpreter:
        pruner = CellPruner(self.program, self.fixed, self._ranked_by) if self.strategy.prunes else None
        return Interpreter(self.program, self.semiring, pruner)

    @cached_property
    def agenda(self) -> Agenda:
        """The agenda back end for these settings. It also serves for traces, and as the dense one's fallback."""
        # Imported here, so that a run on the dense back end starts sooner.
        from deductive.engine.agenda.backend import Agenda
        from deductive.engine.solver.astar import Projection

        return Agenda(self.program, self.fixed, self.semiring, self.strategy, self._ranked_by, Projection)

    def trace(self, problem: Problem, keep: CellFilter, most: int) -> Trace:
        """Solve a problem on the agenda, and record what it does, up to the limit `most`.

        Under coarse-to-fine the trace is of the fine pass. With subsymbols it is of the first pass, over plain labels.
        """
        return self.agenda.trace(*self._for_agenda(problem, keep), most)

    def _for_agenda(self, problem: Problem, keep: CellFilter) -> tuple[Problem, CellFilter]:
        """The problem and the filter with which the agenda keeps the same items. Coarse-to-fine becomes a mask."""
        from deductive.engine.solver.coarse_to_fine import CoarseToFineBackend

        if isinstance(self.backend, CoarseToFineBackend):
            (problem,), _ = self.backend.masked([problem], keep, NEVER_CANCELLED)
        return problem, KEEP_ALL if keep.least_probability else keep

    @property
    def item_backend(self) -> Backend:
        """A back end that gives, in this semiring, the values of exactly the items that the rules derive."""
        if self.semiring is ENTROPY:
            if self.fixed.refinements:
                raise OptionError(
                    "with subsymbols, as in a latent model, entropy is found for the whole input and not for each "
                    "item: use the inside semiring to see the items"
                )
            backend = self._make_interpreter() if self.backend.name == "interpreter" else self.agenda
            return (
                self._with_coarse_pass(backend, self.strategy) if isinstance(self.strategy, CoarseToFine) else backend
            )
        return self.backend.for_chart()

    def of(self, program: Program, fixed: Problem) -> Runner:
        """A runner with the same settings for another program, which need not suit the dense back end."""
        wanted = None if self._wanted == "dense" else self._wanted
        return Runner(program, fixed, self.semiring, self.strategy, wanted, self._ranked_by)

    def exhaustive(self, program: Program) -> Runner:
        """A runner that derives every item of another program, without pruning or subsymbols; boolean if it can be."""
        semiring = BOOLEAN if takes_numbers(self.semiring) else self.semiring
        return Runner(program, self.fixed._replace(refinements=()), semiring, Exhaustive(), self._wanted)

    def under(self, semiring: Semiring[Any]) -> Runner:
        """A sibling runner in a built-in semiring, made once, that prunes as this one does.

        If this one's strategy stops at the goal's first proof, the sibling is exhaustive instead.

        Raises:
            OptionError: if the weights may not be probabilities, or if inside is asked of a strategy that stops early.
        """
        stops = isinstance(self.strategy, Ordering)
        if semiring is self.semiring and not stops:
            return self
        if not takes_numbers(self.semiring):
            raise OptionError(
                f"this needs weights that are probabilities or scores, and the {self.semiring.name} semiring may take "
                "them for something else: use viterbi or inside"
            )
        if isinstance(self.strategy, Ordering) and semiring is INSIDE:
            raise OptionError(
                f"{self.strategy.name} stops at the goal's first proof, but marginals and samples need them all: "
                "use exhaustive, beam or topk"
            )
        with self._making:
            if semiring not in self._others:
                strategy = Exhaustive() if stops else self.strategy
                ranked_by = VITERBI if semiring is VITERBI else self._ranked_by
                self._others[semiring] = Runner(self.program, self.fixed, semiring, strategy, self._wanted, ranked_by)
            return self._others[semiring]

    def batch_size(self, problem: Problem) -> int:
        """How many problems of this one's size to solve together."""
        # Entropy needs each problem's own rule counts, and a batch gives only their sum.
        return 1 if self.semiring is ENTROPY else self.backend.batch_size(problem)

    def solve(self, problems: Sequence[Problem], cancelled: Event) -> list[tuple[CellFilter, Outcome]]:
        """Solve a batch of problems. Return each one's outcome, with the filter of the pass that gave it."""

        def attempt(batch: Sequence[Problem], keep: CellFilter) -> list[tuple[bool, Outcome]]:
            if self.semiring is ENTROPY:
                outcomes = [self._entropy(problem, keep, cancelled) for problem in batch]
            else:
                outcomes = self.backend.solve(batch, keep, cancelled)
                for problem, outcome in zip(batch, outcomes, strict=True):
                    check_value(self.semiring, outcome.value, [problem])
            return [(bool(result.pruned) and self.semiring.is_zero(result.value), result) for result in outcomes]

        return self._in_passes(problems, attempt)

    def _entropy(self, problem: Problem, keep: CellFilter, cancelled: Event) -> Outcome:
        """One problem's entropy, from expected counts where those are precise enough, and otherwise from pairs."""
        (outcome,) = self.backend.explore([problem], keep, cancelled, _entropy_outcome, False)
        if counts_give_entropy(outcome.value[0], problem) or self.fixed.refinements:
            return outcome
        problem, keep = self._for_agenda(problem, keep)
        return outcome._replace(value=self.item_backend.solve([problem], keep, cancelled)[0].value)

    def explore(
        self, problems: Sequence[Problem], cancelled: Event, read: Read[Answer], lasting: bool = False
    ) -> list[Answer]:
        """Solve a batch of problems, and return what `read` makes of each one's hypergraph.

        The semiring must be Viterbi or inside. Unless `lasting`, a hypergraph is valid only while `read` runs.
        """
        check = check_ranking if self.semiring is VITERBI else check_probabilities

        def judge(graph: Hypergraph) -> tuple[bool, Answer]:
            check(graph.value, [graph.problem])
            return bool(graph.pruned) and graph.root is None, read(graph)

        answers = self._in_passes(
            problems, lambda batch, keep: self.backend.explore(batch, keep, cancelled, judge, lasting)
        )
        return [answer for _, answer in answers]

    def ask(self, problem: Problem, semiring: Semiring[Any], read: Read[Answer], lasting: bool = False) -> Answer:
        """Solve one problem under Viterbi or inside, and return what `read` makes of its hypergraph."""
        return self.under(semiring).explore([problem], NEVER_CANCELLED, read, lasting)[0]

    def _in_passes(
        self, problems: Sequence[Problem], attempt: Callable[[Sequence[Problem], CellFilter], list[tuple[bool, Answer]]]
    ) -> list[tuple[CellFilter, Answer]]:
        """Try the strategy's passes in turn, and return each problem's last answer with that pass's filter.

        `attempt` solves some problems with one filter. With each answer it says whether pruning lost every proof.
        """
        if len(self._passes) == 1:
            return [(self._passes[0], answer) for _, answer in attempt(problems, self._passes[0])]
        answers: dict[int, tuple[CellFilter, Answer]] = {}
        unsolved = list(range(len(problems)))
        for keep in self._passes:
            results = dict(zip(unsolved, attempt([problems[k] for k in unsolved], keep), strict=True))
            answers |= {number: (keep, answer) for number, (_, answer) in results.items()}
            if not (unsolved := [number for number, (is_lost, _) in results.items() if is_lost]):
                break
        return list(answers.values())

    def dropped(self, problem: Problem, keep: CellFilter, relation: Relation) -> Columns:
        """The items of one type that pruning drops. Their values are zero unless this semiring ranks them."""
        if self.semiring is self._ranked_by:
            return self.backend.dropped(problem, keep, relation)
        ranking = Runner(self.program, self.fixed, self._ranked_by, self.strategy, self._wanted)
        labels, positions, values = ranking.dropped(problem, keep, relation)
        return Columns(labels, positions, [self.semiring.zero] * len(values))

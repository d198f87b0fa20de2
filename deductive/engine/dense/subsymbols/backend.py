"""The back end for labels that have subsymbols, as a latent model's do."""

from collections.abc import Sequence
from threading import Event
from typing import Any

from deductive.engine.backend.interface import NEVER_CANCELLED, Answer, Backend, Outcome, Read
from deductive.engine.backend.precision import LARGE_SCORE
from deductive.engine.dense.backend import batch_size
from deductive.engine.dense.graph import explore
from deductive.engine.dense.model import DenseModel
from deductive.engine.dense.run import Batch
from deductive.engine.dense.source import kernel_source
from deductive.engine.dense.subsymbols.binding import Binding
from deductive.engine.dense.subsymbols.forest import RefinedForest
from deductive.engine.dense.subsymbols.graph import RefinedGraph
from deductive.engine.dense.subsymbols.refinement import Refinement
from deductive.engine.dense.tables import is_open
from deductive.engine.forest.solution import Solution
from deductive.engine.inputs.problem import Problem
from deductive.engine.jit.arithmetic import SCALED_SUM
from deductive.engine.plan.plan import make_plan
from deductive.engine.plan.schedule import NoOrder
from deductive.errors import LimitError, OptionError
from deductive.logic.system import Program
from deductive.semirings import INSIDE, VITERBI, Semiring
from deductive.strategies import CellFilter, CoarseToFine, Strategy
from deductive.strategies.strategy import Ordering


class SubsymbolBackend(Backend):
    """Solves a problem in coarse-to-fine passes over one forest.

    The dense back end first sums over the plain labels, and its likely hyperedges are extracted as a forest. Each
    refinement then weighs that forest with its subsymbols, and prunes it for the next. Under Viterbi, the best proof is
    the one whose hyperedges' posterior probabilities have the greatest product (max-rule decoding).

    Raises:
        OptionError: if the semiring, the strategy or the rules do not allow those sums.
    """

    name = "dense"

    def __init__(
        self,
        program: Program,
        fixed: Problem,
        refinements: Sequence[Refinement],
        semiring: Semiring[Any],
        strategy: Strategy,
    ) -> None:
        if semiring not in (VITERBI, INSIDE):
            raise OptionError(
                f"a proof's probability is a sum over its subsymbols, which the {semiring.name} semiring cannot give: "
                "use viterbi, inside or entropy"
            )
        if isinstance(strategy, Ordering) or any(keep.test for keep in strategy.passes()):
            raise OptionError(
                "this strategy takes or judges items one at a time, but subsymbols are weighed by sums over the whole "
                "chart: use coarse-to-fine, beam, topk or exhaustive"
            )
        try:
            # Folding is off, as an intermediate item could have two labels with subsymbols, and a node can have one.
            plan = make_plan(program.without_filters, fold=False)
        except NoOrder as error:
            raise OptionError(f"subsymbols need the dense back end, which cannot run {program.name}: {error}") from None
        if any(map(is_open, plan.axioms)):
            raise OptionError(
                f"a rule of {program.name} has a label that only a problem's own input gives, but with subsymbols each "
                "label must also be in an input that is given to the Solver"
            )
        self._decodes = semiring is VITERBI
        # Whether a beam or top-K prunes the first pass.
        self._ranks = any(keep.keep or keep.ratio for keep in strategy.passes())
        coarse_to_fine = strategy if isinstance(strategy, CoarseToFine) else CoarseToFine()
        # The least posterior probability of a hyperedge that is kept.
        self._least = coarse_to_fine.threshold_for_hyperedges if strategy.prunes else 0.0
        self._binding = Binding(DenseModel(plan, fixed, INSIDE), refinements)

    @property
    def source(self) -> str:
        """The source of the first pass's kernel."""
        return kernel_source(self._binding.model.plan, SCALED_SUM, self._ranks)

    def batch_size(self, problem: Problem) -> int:
        return batch_size(self._binding.model, problem, SCALED_SUM)

    def explore(
        self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event, read: Read[Answer], lasting: bool
    ) -> list[Answer]:
        model, forests = self._binding.model, dict[object, RefinedForest]()
        if problems[0].mask is not None:
            raise OptionError("a mask cannot be used with subsymbols: leave it out, or forbid items by constraints")
        if not model.plan.order.suits(problems):
            raise OptionError(
                "subsymbols need the dense back end, which proves items in an order of their positions, and the "
                "positions of this problem's facts do not fit that order"
            )
        if (highest := max(problem.highest for problem in problems)) > LARGE_SCORE:
            raise LimitError(f"with subsymbols, a log weight may be at most {LARGE_SCORE:g}, and one is {highest:.6g}")

        def refined(coarse: Any) -> Answer:
            if coarse.run not in forests:
                forests[coarse.run] = RefinedForest(self._binding, coarse.run, self._least, coarse.stack)
            return read(RefinedGraph(coarse, forests[coarse.run], self._decodes, self._least > 0))

        batch = Batch(problems, keep if self._ranks else None, None, cancelled, noting=True, lasting=lasting)
        return explore(model, batch, refined)

    def solve(self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event) -> list[Outcome]:
        return self.explore(problems, keep, cancelled, _outcome, False)

    def solve_every_item(self, problem: Problem, keep: CellFilter) -> Solution:
        return self.explore([problem], keep, NEVER_CANCELLED, _solution, False)[0]


def _outcome(graph: Any) -> Outcome:
    return Outcome(graph.value, graph.best, graph.pruned)


def _solution(graph: Any) -> Solution:
    solution: Solution = graph.solution()
    return solution

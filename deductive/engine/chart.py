"""What a run found."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from deductive.engine.backend import NEVER_CANCELLED, Backend, Columns, Outcome, Work
from deductive.engine.interpreter import Solution, Way
from deductive.engine.problem import Problem, as_item
from deductive.engine.proofs import ChosenWays, Derivation, Proof, Prover
from deductive.errors import OptionError
from deductive.logic.rules import Atom, Item, Relation
from deductive.logic.system import Program
from deductive.semirings import Semiring
from deductive.strategies import CellFilter


class Chart:
    """The goal's value is here at once. The other items are worked out again when first asked for.

    Attributes:
        value: the goal's value; the semiring's zero if it has no proof.
        pruned: how many items the strategy dropped, in the pass that gave this answer.
        work: how many items were pushed and popped, if an agenda ran.
        derivation: the goal's best proof as flat lists, under Viterbi.
    """

    def __init__(
        self,
        program: Program,
        semiring: Semiring[Any],
        backend: Backend,
        problem: Problem,
        keep: CellFilter,
        outcome: Outcome,
    ) -> None:
        self._program, self.semiring, self._backend = program, semiring, backend
        self._problem, self._keep = problem, keep
        self.value: Any = outcome.value
        self.derivation: Derivation | None = outcome.derivation
        self.pruned = outcome.pruned
        self._prover = Prover(program, problem, semiring)
        self.work: Work | None = outcome.work

    @cached_property
    def estimate_items(self) -> int:
        """How many items the coarse chart has from which A* takes its estimate."""
        return self._backend.estimate_items(self._problem)

    @property
    def relations(self) -> list[Relation]:
        """The types of item."""
        return [relation for relation in self._program.relations if not relation.is_input]

    @property
    def exact(self) -> bool:
        return not self.pruned

    @property
    def proved(self) -> bool:
        return not self.semiring.is_zero(self.value)

    @cached_property
    def _solution(self) -> Solution:
        return self._backend.for_chart().solve_every_item(self._problem, self._keep)

    def __getitem__(self, item: Atom | Item) -> Any:
        """The value of an item, as in `chart[span["NP", 0, 2]]`, or of an input's fact."""
        item = as_item(item)
        values = self._prover.facts(item.relation) if item.relation.is_input else self._solution.values
        return values.get(item, self.semiring.zero)

    def items(self, relation: Relation | None = None) -> dict[Item, Any]:
        """Each item that has a proof, or each of one type, with its value."""
        if relation is not None and (relation not in self._program.relations or relation.is_input):
            raise OptionError(f"{relation!r} is no type of item that {self._program.name}.item(…) returned")
        return {item: value for item, value in self._solution.values.items() if relation in (None, item.relation)}

    def columns(self, relation: Relation) -> Columns:
        """Like `items`, but fast enough for millions. Viterbi values here may have float32's precision."""
        return self._backend.for_chart().columns([self._problem], self._keep, relation, NEVER_CANCELLED)[0]

    @property
    def best_ways(self) -> Mapping[Item, Way]:
        """For each item, the number of its best rule and those of its premises that are items."""
        self._need_selective()
        return self._solution.best

    def proof(self, item: Atom | Item | None = None) -> Proof | None:
        """The best proof of an item, by default the goal; None if it has none."""
        self._need_selective()
        root = self._program.goal_item if item is None else as_item(item)
        if item is None and (self.derivation or not self.proved):
            return Proof(root, self.derivation, self._prover) if self.derivation else None
        return Proof(root, ChosenWays(root, self.best_ways), self._prover) if root in self.best_ways else None

    def _need_selective(self) -> None:
        if not self.semiring.selective:
            raise OptionError(f"the {self.semiring.name} semiring has no best proof: use viterbi")

    def __repr__(self) -> str:
        return f"<Chart of {self._program.name}: {self.semiring.name} {self.value!r}>"

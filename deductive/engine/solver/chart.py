"""`Chart`: the result of solving one problem, and the questions that can be asked about it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from deductive._util.limits import DEFAULT_TRACE_STEPS, check_count
from deductive._util.views import view
from deductive.engine.backend.interface import NEVER_CANCELLED, Answer, Columns, Outcome, Read, Work
from deductive.engine.backend.precision import check_ranking
from deductive.engine.backend.trace import Trace
from deductive.engine.forest.minimum_risk import Part
from deductive.engine.forest.packed import Forest, forest_of
from deductive.engine.forest.proofs import ChosenHyperedges, Derivation, Proof, Prover
from deductive.engine.forest.proving import best_proofs, minimum_risk_proof, sampled_proofs
from deductive.engine.forest.solution import Inference, Solution
from deductive.engine.inputs.problem import Problem, as_item
from deductive.engine.solver.posterior import Posterior
from deductive.engine.solver.runner import Runner
from deductive.errors import OptionError
from deductive.logic.rules import Atom, Item, Relation
from deductive.semirings import INSIDE, VITERBI, Semiring
from deductive.strategies import CellFilter

if TYPE_CHECKING:
    from rich.console import ConsoleRenderable

_item_tables: Callable[..., ConsoleRenderable] = view("item_tables")
_in_notebook: Callable[..., dict[str, str]] = view("in_notebook")


class Chart:
    """The result of solving one problem: the goal's value, and the items and proofs behind it.

    `Solver.run` makes one. It holds the goal's value. For items, other proofs and marginals, it solves the problem
    again when they are asked for. `chart[span["NP", 0, 2]]` is an item's value, and `rich.print(chart)` shows the items
    as a table.

    `kbest`, `sample`, `minimum_risk`, `posterior` and `forest` work under any of the named semirings, and keep to the
    proofs that pruning leaves. Under a semiring of your own they raise `OptionError`.

    Attributes:
        value: the goal's value, or the semiring's zero if it has no proof. Under viterbi and inside it is a natural
            logarithm.
        semiring: the semiring that the values are in.
        pruned: how many items the strategy dropped, in the pass that gave this answer.
        work: how many items were pushed and popped if an agenda ran, and otherwise None.
        derivation: the goal's best proof as flat lists, if the run found it along with the value. See `proof`.
    """

    def __init__(self, runner: Runner, problem: Problem, keep: CellFilter, outcome: Outcome) -> None:
        self._runner, self._problem, self._keep = runner, problem, keep
        self._program, self.semiring = runner.program, runner.semiring
        self.value: Any = outcome.value
        self.derivation: Derivation | None = outcome.derivation
        self.pruned = outcome.pruned
        self._prover = Prover(runner.program, problem, runner.semiring)
        self.work: Work | None = outcome.work

    @cached_property
    def estimate_items(self) -> int:
        """The number of items in the coarse chart from which A* takes its estimate."""
        return self._runner.backend.estimate_items(self._problem)

    @property
    def relations(self) -> list[Relation]:
        """The system's types of item, including the goal."""
        return [relation for relation in (self._program.written or self._program).relations if not relation.is_input]

    @property
    def exact(self) -> bool:
        """Whether pruning dropped no item."""
        return not self.pruned

    @property
    def proved(self) -> bool:
        """Whether the goal has a proof."""
        return not self.semiring.is_zero(self.value)

    @cached_property
    def _solution(self) -> Solution:
        return self._runner.item_backend.solve_every_item(self._problem, self._keep)

    @cached_property
    def _merged(self) -> tuple[Mapping[Item, Any], dict[Item, Item]]:
        """For a system that constraints have rewritten: each item's value, and its best version.

        There an item has a version for each state of the constraints, and its value is the sum of theirs.
        """
        values, best = dict[Item, Any](), dict[Item, Item]()
        for version, value in self._solution.values.items():
            item = self._program.as_written(version)
            values[item] = self.semiring.plus(values[item], value) if item in values else value
            if item not in best or (self.semiring.selective and values[item] == value):
                best[item] = version
        return values, best

    @property
    def _values(self) -> Mapping[Item, Any]:
        return self._merged[0] if self._program.written else self._solution.values

    def __getitem__(self, item: Atom | Item) -> Any:
        """Return the value of an item or a fact, as in `chart[span["NP", 0, 2]]`; zero if it has no proof."""
        item = as_item(item)
        values = self._prover.facts(item.relation) if item.relation.is_input else self._values
        return values.get(item, self.semiring.zero)

    def items(self, relation: Relation | None = None) -> dict[Item, Any]:
        """Return a dict from each item that has a proof to its value.

        Args:
            relation: if given, only the items of this type.

        Raises:
            OptionError: if `relation` is not one of the system's types of item.
        """
        if relation is not None and relation not in self.relations:
            raise OptionError(f"{relation!r} is no type of item that {self._program.name}.item(…) returned")
        return {item: value for item, value in self._values.items() if relation in (None, item.relation)}

    def columns(self, relation: Relation) -> Columns:
        """Return the items of one type in bulk. Unlike `items`, this is fast enough for millions.

        Args:
            relation: the type of item.

        Returns:
            The items' labels, positions and values. Viterbi values may have only float32's precision.
        """
        if self._program.written:
            return Columns.of(relation, self._values)
        return self._runner.item_backend.columns([self._problem], self._keep, relation, NEVER_CANCELLED)[0]

    def dropped(self, relation: Relation) -> Columns:
        """Return the items of one type that pruning dropped.

        Args:
            relation: the type of item. Only that of the system's cell is ever pruned.

        Returns:
            The items, as `columns` does. Under viterbi and inside, they have the values that they were dropped with.
        """
        version, cell = self._program.version_of(relation), self._program.cell
        if not (self.pruned and self._runner.strategy.prunes and cell and cell.item.relation is version):
            return Columns.of(relation, {})
        labels, positions, values = self._runner.dropped(self._problem, self._keep, version)
        return Columns([item_labels[: len(relation.label_fields)] for item_labels in labels], positions, values)

    @cached_property
    def best_hyperedges(self) -> Mapping[Item, Inference]:
        """For each item, the last step of its best proof: the rule's index, and the premises that are items.

        Raises:
            OptionError: if the semiring is not selective.
        """
        self._need_selective()
        if not self._program.written:
            return self._solution.best
        hyperedges = ((item, self._solution.best[version]) for item, version in self._merged[1].items())
        return {
            item: Inference(rule, (*map(self._program.as_written, premises),)) for item, (rule, premises) in hyperedges
        }

    def proof(self, item: Atom | Item | None = None) -> Proof | None:
        """Return the best proof of an item.

        Args:
            item: an item such as `span["NP", 0, 2]`; by default the goal.

        Returns:
            The proof, or None if the item has none.

        Raises:
            OptionError: if the semiring is not selective, so that no proof is best.
        """
        self._need_selective()
        root = self._program.goal_item if item is None else as_item(item)
        if self.semiring is VITERBI:
            check_ranking(self.value if item is None else self[root], [self._problem])
        if item is None and (self.derivation or not self.proved):
            return Proof(None, self.derivation, self._prover, self.value) if self.derivation else None
        if self._program.written:
            root = self._merged[1].get(root, root)
        hyperedges = self._solution.best
        return Proof(None, ChosenHyperedges(root, hyperedges), self._prover) if root in hyperedges else None

    def _need_selective(self) -> None:
        if not self.semiring.selective:
            raise OptionError(f"the {self.semiring.name} semiring has no best proof: use viterbi")

    def ask(self, semiring: Semiring[Any], read: Read[Answer]) -> Answer:
        """Apply `read` to this problem's hypergraph under Viterbi or inside. The hypergraph outlives the call."""
        return self._runner.ask(self._problem, semiring, read, lasting=True)

    def kbest(self, k: int | None = None) -> Iterator[Proof]:
        """Iterate over the goal's proofs from the best down. Each is found only when it is asked for.

        Args:
            k: the most proofs to give. By default all are given, and with a cycle there may be no end to them.

        Raises:
            OptionError: if `k` is less than 1.
        """
        k = None if k is None else check_count(k, "proofs", bounded=False)
        return islice(self.ask(VITERBI, best_proofs), k)

    def sample(self, count: int = 1, seed: int | None = None) -> list[Proof]:
        """Draw proofs of the goal independently, each with a probability in proportion to its weight.

        Args:
            count: how many to draw.
            seed: makes the draws repeatable.

        Returns:
            The proofs, in which one may come several times. The list is empty if the goal has no proof.

        Raises:
            OptionError: if `count` is out of range, or the strategy stops at the first proof.
        """
        count = check_count(count, "samples")
        return self._runner.ask(self._problem, INSIDE, lambda graph: [*islice(sampled_proofs(graph, seed), count)])

    def minimum_risk(self, part: Part | None = None) -> Proof | None:
        """Return the minimum Bayes risk proof: the one with the fewest wrong and missing parts in expectation.

        Args:
            part: a function from an item to the part that it counts as, such as a labelled bracket, or to None if it
                does not count. By default each item is a part.

        Returns:
            The proof, or None if the goal has none.

        Raises:
            OptionError: if the strategy stops at the first proof.
        """
        return self._runner.ask(self._problem, INSIDE, lambda graph: minimum_risk_proof(graph, part))

    def posterior(self) -> Posterior:
        """Return the distribution over the goal's proofs, which gives marginals, expected counts and gradients.

        Raises:
            OptionError: if the strategy stops at the first proof.
        """
        runner, relations = self._runner, (self._program.written or self._program).relations
        return runner.ask(self._problem, INSIDE, lambda graph: Posterior(runner, graph, relations))

    def forest(self) -> Forest:
        """Return the packed forest of the goal's proofs, with inside values under inside and otherwise Viterbi's."""
        return self._runner.ask(self._problem, INSIDE if self.semiring is INSIDE else VITERBI, forest_of)

    def trace(self, steps: int = DEFAULT_TRACE_STEPS) -> Trace:
        """Return the first steps that an agenda takes on this problem, whichever back end found the answer.

        Args:
            steps: the most steps to record.
        """
        return self._runner.trace(self._problem, self._keep, check_count(steps, "steps"))

    def table(self, relation: Relation | None = None, most: int | None = None) -> ConsoleRenderable:
        """Return the items as tables, one for each type, for `rich.print`.

        Args:
            relation: if given, only the items of this type.
            most: the most items to show of each type; by default 200.
        """
        return _item_tables(self, [relation] if relation else self.relations, most)

    def __rich__(self) -> ConsoleRenderable:
        return self.table()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return _in_notebook(self.table(), **options)

    def __repr__(self) -> str:
        return f"<Chart of {self._program.name}: {self.semiring.name} {self.value!r}>"

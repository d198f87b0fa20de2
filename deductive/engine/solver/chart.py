"""What a run found."""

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
from deductive.engine.forest.proving import best_proofs, least_risky_proof, sampled_proofs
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
    """The goal's value is here at once. All else is worked out again when it is asked for.

    `rich.print` shows its items as a table.

    Attributes:
        value: the goal's value; the semiring's zero if it has no proof.
        pruned: how many items the strategy dropped, in the pass that gave this answer.
        work: how many items were pushed and popped, if an agenda ran.
        derivation: the goal's best proof as flat lists, under Viterbi.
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
        """How many items the coarse chart has from which A* takes its estimate."""
        return self._runner.backend.estimate_items(self._problem)

    @property
    def relations(self) -> list[Relation]:
        """The types of item."""
        return [relation for relation in (self._program.written or self._program).relations if not relation.is_input]

    @property
    def exact(self) -> bool:
        return not self.pruned

    @property
    def proved(self) -> bool:
        return not self.semiring.is_zero(self.value)

    @cached_property
    def _solution(self) -> Solution:
        return self._runner.item_backend.solve_every_item(self._problem, self._keep)

    @cached_property
    def _merged(self) -> tuple[Mapping[Item, Any], dict[Item, Item]]:
        """Under constraints an item has several versions. This has the sum of their values, and the best of them."""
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
        """The value of an item, as in `chart[span["NP", 0, 2]]`, or of an input's fact."""
        item = as_item(item)
        values = self._prover.facts(item.relation) if item.relation.is_input else self._values
        return values.get(item, self.semiring.zero)

    def items(self, relation: Relation | None = None) -> dict[Item, Any]:
        """Each item that has a proof, or each of one type, with its value."""
        if relation is not None and relation not in self.relations:
            raise OptionError(f"{relation!r} is no type of item that {self._program.name}.item(…) returned")
        return {item: value for item, value in self._values.items() if relation in (None, item.relation)}

    def columns(self, relation: Relation) -> Columns:
        """Like `items`, but fast enough for millions. Viterbi values here may have float32's precision."""
        if self._program.written:
            return Columns.of(relation, self._values)
        return self._runner.item_backend.columns([self._problem], self._keep, relation, NEVER_CANCELLED)[0]

    def dropped(self, relation: Relation) -> Columns:
        """The items that pruning dropped; under Viterbi and inside, with the values that they had."""
        own, cell = self._program.version_of(relation), self._program.cell
        if not (self.pruned and self._runner.strategy.prunes and cell and cell.item.relation is own):
            return Columns.of(relation, {})
        labels, positions, values = self._runner.dropped(self._problem, self._keep, own)
        return Columns([each[: len(relation.label_fields)] for each in labels], positions, values)

    @cached_property
    def best_hyperedges(self) -> Mapping[Item, Inference]:
        """For each item, the number of its best rule and those of its premises that are items."""
        self._need_selective()
        if not self._program.written:
            return self._solution.best
        hyperedges = ((item, self._solution.best[version]) for item, version in self._merged[1].items())
        return {
            item: Inference(rule, (*map(self._program.as_written, premises),)) for item, (rule, premises) in hyperedges
        }

    def proof(self, item: Atom | Item | None = None) -> Proof | None:
        """The best proof of an item, by default the goal; None if it has none."""
        self._need_selective()
        root = self._program.goal_item if item is None else as_item(item)
        if self.semiring is VITERBI:
            check_ranking(self.value if item is None else self[root], [self._problem])
        if item is None and (self.derivation or not self.proved):
            return Proof(None, self.derivation, self._prover, self.value) if self.derivation else None
        root, hyperedges = self._merged[1].get(root, root) if self._program.written else root, self._solution.best
        return Proof(None, ChosenHyperedges(root, hyperedges), self._prover) if root in hyperedges else None

    def _need_selective(self) -> None:
        if not self.semiring.selective:
            raise OptionError(f"the {self.semiring.name} semiring has no best proof: use viterbi")

    def ask(self, semiring: Semiring[Any], read: Read[Answer]) -> Answer:
        """Apply `read` to this problem's hypergraph under Viterbi or inside. The hypergraph outlives the call."""
        return self._runner.ask(self._problem, semiring, read, lasting=True)

    def kbest(self, k: int | None = None) -> Iterator[Proof]:
        """The goal's proofs from the best down, each found when it is asked for; without `k`, all of them."""
        k = None if k is None else check_count(k, "proofs", bounded=False)
        return islice(self.ask(VITERBI, best_proofs), k)

    def sample(self, count: int = 1, seed: int | None = None) -> list[Proof]:
        """Proofs of the goal, drawn independently and in proportion to their weights."""
        count = check_count(count, "samples")
        return self._runner.ask(self._problem, INSIDE, lambda graph: [*islice(sampled_proofs(graph, seed), count)])

    def minimum_risk(self, part: Part | None = None) -> Proof | None:
        """The proof with the fewest wrong and missing items to be expected. `part` says what each counts as, if any."""
        return self._runner.ask(self._problem, INSIDE, lambda graph: least_risky_proof(graph, part))

    def posterior(self) -> Posterior:
        runner, relations = self._runner, (self._program.written or self._program).relations
        return runner.ask(self._problem, INSIDE, lambda graph: Posterior(runner, graph, relations))

    def forest(self) -> Forest:
        return self._runner.ask(self._problem, INSIDE if self.semiring is INSIDE else VITERBI, forest_of)

    def trace(self, steps: int = DEFAULT_TRACE_STEPS) -> Trace:
        """The first steps that an agenda takes for this problem, whichever back end found the answer."""
        return self._runner.trace(self._problem, self._keep, check_count(steps, "steps"))

    def table(self, relation: Relation | None = None, most: int | None = None) -> ConsoleRenderable:
        """For rich: the items of each type, or of one; by default at most 200 of each."""
        return _item_tables(self, [relation] if relation else self.relations, most)

    def __rich__(self) -> ConsoleRenderable:
        return self.table()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return _in_notebook(self.table(), **options)

    def __repr__(self) -> str:
        return f"<Chart of {self._program.name}: {self.semiring.name} {self.value!r}>"

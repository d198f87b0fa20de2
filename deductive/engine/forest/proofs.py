"""Proofs: `Derivation` is how a back end stores one, and `Proof` is the tree that users see."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial, reduce
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from deductive._util.views import view
from deductive.engine.forest.solution import Inference
from deductive.engine.inputs.problem import Problem
from deductive.engine.plan.matching import Database, Matcher
from deductive.errors import LimitError
from deductive.logic.rules import Item, Relation, Rule
from deductive.logic.system import Program
from deductive.semirings import Semiring
from deductive.semirings.equations import product

if TYPE_CHECKING:
    from rich.console import ConsoleRenderable

# For each item of a proof, conclusions first: the number of its rule, and its labels.
Outline = tuple[Sequence[int], Sequence[tuple[Hashable, ...]]]
# Empty rules can make a proof exponentially larger than its chart.
MOST_PROOF_STEPS = 5_000_000

_proof_tree: Callable[..., ConsoleRenderable] = view("proof_tree")
_in_notebook: Callable[..., dict[str, str]] = view("in_notebook")


def too_long_a_proof() -> LimitError:
    return LimitError(f"the proof has more than {MOST_PROOF_STEPS:,} steps")


class Derivation(ABC):
    """One proof of `root`, in terms of the rules as written. Each back end stores it as it likes."""

    root: Item

    @property
    @abstractmethod
    def hyperedges(self) -> Mapping[Item, Inference]:
        """The hyperedge that proves each item of the proof, without the facts among its premises."""

    @cached_property
    def items(self) -> list[Item]:
        """The proof's items, each before its premises, and these from left to right."""
        hyperedges, pending = self.hyperedges, [self.root]
        preorder: list[Item] = []
        while pending:
            preorder.append(pending.pop())
            pending += reversed(hyperedges[preorder[-1]].premises)
            if len(preorder) > MOST_PROOF_STEPS:
                raise too_long_a_proof()
        return preorder

    def outline(self) -> Outline:
        """Returns the rule numbers and the labels of the proof's items, in preorder."""
        hyperedges = self.hyperedges
        return [hyperedges[item].rule for item in self.items], [item.labels for item in self.items]

    def premises(self, item: Item) -> tuple[Item, ...] | None:
        """Returns the item's premises with the facts among them, or None if the facts were not stored."""
        return None

    def uses(self, relation: Relation) -> list[tuple[Any, ...]] | None:
        """Returns what `Proof.uses` does, or None if it has nothing quicker than walking the proof."""
        return None


def hyperedge_as_written(
    rule: int, node: int, premises_of: Callable[[int], Iterable[tuple[int, Item | int]]]
) -> Inference:
    """Undoes folding: joins the pieces of a rule below `node` into one application of the whole rule.

    `premises_of` gives a node's premises, each after its slot in the rule. A premise is an item or a temporary's node.
    """
    placed, nodes = [], [node]
    for piece in nodes:
        for slot, premise in premises_of(piece):
            if isinstance(premise, Item):
                placed.append((slot, premise))
            else:
                nodes.append(premise)
    return Inference(rule, tuple(premise for _, premise in sorted(placed, key=itemgetter(0))))


class ChosenHyperedges(Derivation):
    """A derivation given by one hyperedge for each item. The mapping may have items outside the proof."""

    def __init__(self, root: Item, hyperedges: Mapping[Item, Inference]) -> None:
        self.root, self._hyperedges = root, hyperedges

    @property
    def hyperedges(self) -> Mapping[Item, Inference]:
        return self._hyperedges


class Prover:
    """Finds the facts of a proof. A derivation may name only items, so its rules are matched against the inputs."""

    def __init__(self, program: Program, problem: Problem, semiring: Semiring[Any]) -> None:
        self.program, self.rules, self.semiring = program, program.rules, semiring
        self._problem = problem

    @cached_property
    def facts(self) -> Callable[[Relation], dict[Item, Any]]:
        """A function from an input to the value of each of its facts."""
        return cache(partial(self._problem.weighted, semiring=self.semiring))

    @cached_property
    def _matchers(self) -> list[Matcher]:
        return [Matcher(rule, self._problem.sizes) for rule in self.rules]

    @cached_property
    def _database(self) -> Database:
        return Database(self.facts)

    def premises(self, item: Item, hyperedge: Inference) -> tuple[Item, ...]:
        """Returns all the premises of the item's hyperedge. If several sets of facts fit, it takes the best."""
        written, matcher = self.rules[hyperedge.rule].premises, self._matchers[hyperedge.rule]
        slots = [slot for slot, premise in enumerate(written) if not premise.relation.is_input]
        given = dict(zip([*slots, len(written)], [*hyperedge.premises, item], strict=True))
        binding = matcher.bind(given)
        if binding is not None and all(name in binding for premise in written for name in premise.names):
            return tuple(premise.ground(binding) for premise in written)
        return reduce(self._better, (premises for _, premises in matcher.matches(given, self._database)))

    def _better(self, first: tuple[Item, ...], second: tuple[Item, ...]) -> tuple[Item, ...]:
        a, b = (
            product((self.facts(p.relation)[p] for p in premises if p.relation.is_input), self.semiring)
            for premises in (first, second)
        )
        return first if self.semiring.plus(a, b) == a else second


class Proof:
    """A tree of rule applications: an item, the rule that proves it, and the proofs of that rule's premises.

    A fact of an input is a proof with no rule. `rich.print` shows a proof with its rules and weights.
    """

    __slots__ = ("_derivation", "_node", "_prover", "_value")

    def __init__(self, node: Item | None, derivation: Derivation, prover: Prover, value: Any = None) -> None:
        """Makes the subproof of `node` within the derivation, or the whole proof if `node` is None."""
        self._node, self._derivation, self._prover, self._value = node, derivation, prover, value

    @property
    def _conclusion(self) -> Item:
        return self._node or self._derivation.root

    @property
    def item(self) -> Item:
        """The item or the fact that is proved."""
        return self._prover.program.as_written(self._conclusion)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """All the rules of the system, as numbered by `outline`."""
        return (self._prover.program.written or self._prover.program).rules

    @property
    def rule(self) -> Rule | None:
        """The rule that proves the item, or None for a fact."""
        return (
            None
            if self._conclusion.relation.is_input
            else self.rules[self._derivation.hyperedges[self._conclusion].rule]
        )

    @property
    def premises(self) -> tuple[Proof, ...]:
        """The proofs of the rule's premises, in the order in which they are written."""
        if (rule := self.rule) is None:
            return ()
        item, derivation = self._conclusion, self._derivation
        items = derivation.premises(item) or self._prover.premises(item, derivation.hyperedges[item])
        return tuple(Proof(premise, derivation, self._prover) for premise in items[: len(rule.premises)])

    @property
    def semiring(self) -> Semiring[Any]:
        """The semiring of `value`: the chart's for its best proof, and Viterbi for any other proof."""
        return self._prover.semiring

    @property
    def own_value(self) -> Any:
        """The value of the rule's weight alone, or for a fact the value of the fact."""
        if (rule := self.rule) is None:
            return self._prover.facts(self._conclusion.relation)[self._conclusion]
        return self.semiring.of_rule(rule.weight)

    @property
    def value(self) -> Any:
        """The product of the weights of all its rules and facts; under Viterbi, the logarithm of that."""
        if self._value is None:
            self._value = product((proof.own_value for _, proof in self.walk()), self.semiring)
        return self._value

    def outline(self) -> Outline:
        """Lists the proof's items in preorder, more quickly than `walk`, and without the facts.

        Returns:
            Two parallel sequences: the index in `rules` of each item's rule, and each item's labels.
        """
        if self._node is None:
            return self._derivation.outline()
        return ChosenHyperedges(self._node, self._derivation.hyperedges).outline()

    def walk(self) -> Iterator[tuple[int, Proof]]:
        """Visits this proof and all its subproofs, each before those of its premises.

        Yields:
            Pairs of a depth, which is 0 for this proof, and a proof.
        """
        pending = [(0, self)]
        while pending:
            depth, proof = pending.pop()
            yield depth, proof
            pending += [(depth + 1, premise) for premise in reversed(proof.premises)]

    def uses(self, relation: Relation) -> list[tuple[Any, ...]]:
        """Lists where the proof uses one relation, such as the arcs of a dependency tree.

        Args:
            relation: a type of item, or an input.

        Returns:
            The fields of each of the relation's items or facts in the proof, once for each use.
        """
        version = self._prover.program.version_of(relation)
        if self._node is None and version is relation and (stored := self._derivation.uses(relation)) is not None:
            return stored
        if relation.is_input:
            return [proof._conclusion.fields for _, proof in self.walk() if proof._conclusion.relation is relation]
        items = ChosenHyperedges(self._conclusion, self._derivation.hyperedges).items if self.rule else ()
        return [item.fields[: len(relation.sorts)] for item in items if item.relation is version]

    def __rich__(self) -> ConsoleRenderable:
        return _proof_tree(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return _in_notebook(self.__rich__(), **options)

    def __str__(self) -> str:
        return "\n".join(f"{'  ' * depth}{proof.item}" for depth, proof in self.walk())

    def __repr__(self) -> str:
        return f"<Proof of {self.item}>"

"""The best proof of an item, as a flat list for speed or as a tree for people."""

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
    """One proof of `root`, in terms of the rules as written."""

    root: Item

    @property
    @abstractmethod
    def hyperedges(self) -> Mapping[Item, Inference]:
        """How each item of the proof is proved."""

    @cached_property
    def items(self) -> list[Item]:
        """The proof's items, each before its premises, and these from left to right."""
        hyperedges, pending = self.hyperedges, [self.root]
        found: list[Item] = []
        while pending:
            found.append(pending.pop())
            pending += reversed(hyperedges[found[-1]].premises)
            if len(found) > MOST_PROOF_STEPS:
                raise too_long_a_proof()
        return found

    def outline(self) -> Outline:
        hyperedges = self.hyperedges
        return [hyperedges[item].rule for item in self.items], [item.labels for item in self.items]

    def premises(self, item: Item) -> tuple[Item, ...] | None:
        """With the facts among them, if it knows those."""
        return None

    def uses(self, relation: Relation) -> list[tuple[Any, ...]] | None:
        """As `Proof.uses`, if there is a way that is quicker than walking the proof."""
        return None


def hyperedge_as_written(
    rule: int, node: int, premises_of: Callable[[int], Iterable[tuple[int, Item | int]]]
) -> Inference:
    """Undoes folding. `premises_of` gives each with its place in the rule: an item, or the node of a temporary."""
    found, nodes = [], [node]
    for each in nodes:
        for slot, premise in premises_of(each):
            if isinstance(premise, Item):
                found.append((slot, premise))
            else:
                nodes.append(premise)
    return Inference(rule, tuple(premise for _, premise in sorted(found, key=itemgetter(0))))


class ChosenHyperedges(Derivation):
    def __init__(self, root: Item, hyperedges: Mapping[Item, Inference]) -> None:
        self.root, self._hyperedges = root, hyperedges

    @property
    def hyperedges(self) -> Mapping[Item, Inference]:
        return self._hyperedges


class Prover:
    """Makes proofs from best ways. Those name only items; the facts to go with them are found by matching."""

    def __init__(self, program: Program, problem: Problem, semiring: Semiring[Any]) -> None:
        self.program, self.rules, self.semiring = program, program.rules, semiring
        self._problem = problem

    @cached_property
    def facts(self) -> Callable[[Relation], dict[Item, Any]]:
        return cache(partial(self._problem.weighted, semiring=self.semiring))

    @cached_property
    def _matchers(self) -> list[Matcher]:
        return [Matcher(rule, self._problem.sizes) for rule in self.rules]

    @cached_property
    def _database(self) -> Database:
        return Database(self.facts)

    def premises(self, item: Item, hyperedge: Inference) -> tuple[Item, ...]:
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
    """An item with the rule that proves it. A fact of an input is a proof with no rule.

    `rich.print` shows it as a tree, with its rules and weights.
    """

    __slots__ = ("_derivation", "_node", "_prover", "_value")

    def __init__(self, node: Item | None, derivation: Derivation, prover: Prover, value: Any = None) -> None:
        """Without a node, it is the whole derivation."""
        self._node, self._derivation, self._prover, self._value = node, derivation, prover, value

    @property
    def _own(self) -> Item:
        return self._node or self._derivation.root

    @property
    def item(self) -> Item:
        return self._prover.program.as_written(self._own)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """Those that `outline` gives the numbers of."""
        return (self._prover.program.written or self._prover.program).rules

    @property
    def rule(self) -> Rule | None:
        return None if self._own.relation.is_input else self.rules[self._derivation.hyperedges[self._own].rule]

    @property
    def premises(self) -> tuple[Proof, ...]:
        """The proofs of the rule's premises, in the order in which they are written."""
        if (rule := self.rule) is None:
            return ()
        item, derivation = self._own, self._derivation
        items = derivation.premises(item) or self._prover.premises(item, derivation.hyperedges[item])
        return tuple(Proof(premise, derivation, self._prover) for premise in items[: len(rule.premises)])

    @property
    def semiring(self) -> Semiring[Any]:
        """That of `value`: the chart's for its best proof, and Viterbi for any other."""
        return self._prover.semiring

    @property
    def own_value(self) -> Any:
        """That of the rule's weight, or of the fact."""
        if (rule := self.rule) is None:
            return self._prover.facts(self._own.relation)[self._own]
        return self.semiring.of_rule(rule.weight)

    @property
    def value(self) -> Any:
        """The product of its rules' and facts' weights; under Viterbi, its logarithm."""
        if self._value is None:
            self._value = product((proof.own_value for _, proof in self.walk()), self.semiring)
        return self._value

    def outline(self) -> Outline:
        """The quickest walk through its items."""
        return (
            self._derivation if self._node is None else ChosenHyperedges(self._node, self._derivation.hyperedges)
        ).outline()

    def walk(self) -> Iterator[tuple[int, Proof]]:
        """This proof and all within it, each with its depth, conclusions first."""
        pending = [(0, self)]
        while pending:
            depth, proof = pending.pop()
            yield depth, proof
            pending += [(depth + 1, premise) for premise in reversed(proof.premises)]

    def uses(self, relation: Relation) -> list[tuple[Any, ...]]:
        """The fields of each item or fact of this relation in the proof."""
        own = self._prover.program.version_of(relation)
        if self._node is None and own is relation and (found := self._derivation.uses(relation)) is not None:
            return found
        if relation.is_input:
            return [proof._own.fields for _, proof in self.walk() if proof._own.relation is relation]
        items = ChosenHyperedges(self._own, self._derivation.hyperedges).items if self.rule else ()
        return [item.fields[: len(relation.sorts)] for item in items if item.relation is own]

    def __rich__(self) -> ConsoleRenderable:
        return _proof_tree(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return _in_notebook(self.__rich__(), **options)

    def __str__(self) -> str:
        return "\n".join(f"{'  ' * depth}{proof.item}" for depth, proof in self.walk())

    def __repr__(self) -> str:
        return f"<Proof of {self.item}>"

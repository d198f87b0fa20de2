"""The best proof of an item, as a flat list for speed or as a tree for people."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cache, cached_property, partial, reduce
from operator import itemgetter
from typing import Any

from deductive.engine.interpreter import Way
from deductive.engine.matching import Database, Matcher
from deductive.engine.problem import Problem
from deductive.errors import LimitError
from deductive.logic.rules import Item, Relation, Rule
from deductive.logic.system import Program
from deductive.semirings import Semiring
from deductive.semirings.equations import product

# Empty rules can make a proof exponentially larger than its chart.
MOST_PROOF_STEPS = 5_000_000


class Derivation(ABC):
    """One proof of `root`, in terms of the rules as written."""

    root: Item

    @property
    @abstractmethod
    def ways(self) -> Mapping[Item, Way]:
        """How each item of the proof is proved."""

    @cached_property
    def items(self) -> list[Item]:
        """The proof's items, each before its premises, and these from left to right."""
        ways, pending = self.ways, [self.root]
        found: list[Item] = []
        while pending:
            found.append(pending.pop())
            pending += reversed(ways[found[-1]].premises)
            if len(found) > MOST_PROOF_STEPS:
                raise LimitError(f"the best proof has more than {MOST_PROOF_STEPS:,} steps")
        return found

    def outline(self) -> tuple[list[int], list[tuple[Hashable, ...]]]:
        """For each of `items`, the number of the rule that proves it, and its labels."""
        ways = self.ways
        return [ways[item].rule for item in self.items], [item.labels for item in self.items]

    def uses(self, relation: Relation) -> list[tuple[Any, ...]] | None:
        """As `Proof.uses`, if there is a way that is quicker than walking the proof."""
        return None


def way_as_written(rule: int, node: int, premises_of: Callable[[int], Iterable[tuple[int, Item | int]]]) -> Way:
    """Undoes folding. `premises_of` gives each with its place in the rule: an item, or the node of a temporary."""
    found, nodes = [], [node]
    for each in nodes:
        for slot, premise in premises_of(each):
            if isinstance(premise, Item):
                found.append((slot, premise))
            else:
                nodes.append(premise)
    return Way(rule, tuple(premise for _, premise in sorted(found, key=itemgetter(0))))


class ChosenWays(Derivation):
    def __init__(self, root: Item, ways: Mapping[Item, Way]) -> None:
        self.root, self._ways = root, ways

    @property
    def ways(self) -> Mapping[Item, Way]:
        return self._ways


class Prover:
    """Makes proofs from best ways. Those name only items; the facts to go with them are found by matching."""

    def __init__(self, program: Program, problem: Problem, semiring: Semiring[Any]) -> None:
        self.rules, self._semiring = program.rules, semiring
        self._problem = problem

    @cached_property
    def facts(self) -> Callable[[Relation], dict[Item, Any]]:
        return cache(partial(self._problem.weighted, semiring=self._semiring))

    @cached_property
    def _matchers(self) -> list[Matcher]:
        return [Matcher(rule, self._problem.sizes) for rule in self.rules]

    @cached_property
    def _database(self) -> Database:
        return Database(self.facts)

    def premises(self, item: Item, way: Way) -> tuple[Item, ...]:
        written, matcher = self.rules[way.rule].premises, self._matchers[way.rule]
        slots = [slot for slot, premise in enumerate(written) if not premise.relation.is_input]
        given = dict(zip([*slots, len(written)], [*way.premises, item], strict=True))
        binding = matcher.bind(given)
        if binding is not None and all(name in binding for premise in written for name in premise.names):
            return tuple(premise.ground(binding) for premise in written)
        return reduce(self._better, (premises for _, premises in matcher.matches(given, self._database)))

    def _better(self, first: tuple[Item, ...], second: tuple[Item, ...]) -> tuple[Item, ...]:
        a, b = (
            product((self.facts(p.relation)[p] for p in premises if p.relation.is_input), self._semiring)
            for premises in (first, second)
        )
        return first if self._semiring.plus(a, b) == a else second


class Proof:
    """An item with the rule that proves it. A fact of an input is a proof with no rule."""

    __slots__ = ("_derivation", "_prover", "item")

    def __init__(self, item: Item, derivation: Derivation, prover: Prover) -> None:
        self.item, self._derivation, self._prover = item, derivation, prover

    @property
    def rule(self) -> Rule | None:
        return None if self.item.relation.is_input else self._prover.rules[self._derivation.ways[self.item].rule]

    @property
    def premises(self) -> tuple[Proof, ...]:
        """The proofs of the rule's premises, in the order in which they are written."""
        items = self._prover.premises(self.item, self._derivation.ways[self.item]) if self.rule else ()
        return tuple(Proof(item, self._derivation, self._prover) for item in items)

    def walk(self) -> Iterator[tuple[int, Proof]]:
        """This proof and all within it, each with its depth, conclusions first."""
        pending = [(0, self)]
        while pending:
            depth, proof = pending.pop()
            yield depth, proof
            pending += [(depth + 1, premise) for premise in reversed(proof.premises)]

    def uses(self, relation: Relation) -> list[tuple[Any, ...]]:
        """The fields of each item or fact of this relation in the proof."""
        if self.item == self._derivation.root and (found := self._derivation.uses(relation)) is not None:
            return found
        items = (
            (p.item for _, p in self.walk())
            if relation.is_input
            else ChosenWays(self.item, self._derivation.ways).items
        )
        return [item.fields for item in items if item.relation is relation]

    def __str__(self) -> str:
        return "\n".join(f"{'  ' * depth}{proof.item}" for depth, proof in self.walk())

    def __repr__(self) -> str:
        return f"<Proof of {self.item}>"

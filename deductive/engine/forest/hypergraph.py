"""A finished chart as the ways in which its items are proved. Each back end gives this, and all questions ask it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from deductive.engine.forest.marginals import Marginals
from deductive.engine.forest.proofs import Outline
from deductive.engine.inputs.facts import Floats
from deductive.engine.inputs.problem import Problem
from deductive.engine.jit.tolerances import NEAR_TIE
from deductive.logic.rules import Item, Relation
from deductive.logic.system import Program

# An item, or a piece of a rule that the planner made.
Node = Hashable
# One way to prove a node: what the back end's reader needs to describe it, and the nodes that it needs.
Edge = tuple[Any, tuple[Node, ...]]


class Hyperedges(NamedTuple):
    """Each way's log weight, with the values of its nodes, up to a constant; and its edge, by its place."""

    scores: Floats
    edge: Callable[[int], Edge]

    @property
    def probabilities(self) -> Floats:
        weights = np.exp(self.scores - self.scores.max())
        shares: Floats = weights / weights.sum()
        return shares


class Application(NamedTuple):
    """An edge in terms of a rule: the facts that it uses and the places of its nodes, by the rule's premises."""

    rule: int
    facts: tuple[tuple[int, Item], ...]
    slots: tuple[int, ...]


class Reader:
    """Says what nodes and edges are, also once their chart is gone. This one serves where they say so themselves."""

    def item(self, node: Node) -> Item | None:
        """None for a piece of a rule."""
        return node if isinstance(node, Item) else None

    def application(self, origin: Any) -> Application:
        application: Application = origin
        return application

    def outline(self, origins: Iterable[Any]) -> Outline | None:
        """As `Derivation.outline`, for a proof's edges in preorder, if there is a quick way."""
        return None


class FixedCounts(NamedTuple):
    """Expected counts of what is the same for all problems: each rule, each fixed input's facts, and static items."""

    rules: Floats
    facts: dict[Relation, Floats]
    items: dict[Item, float]

    @staticmethod
    def none(program: Program, inputs: Problem) -> FixedCounts:
        facts = {relation: np.zeros(len(own.columns)) for relation, own in inputs.facts.items() if relation.is_fixed}
        return FixedCounts(np.zeros(len(program.rules)), facts, {})

    def add(self, other: FixedCounts) -> None:
        self.rules[:] += other.rules
        for relation, counts in other.facts.items():
            if relation in self.facts:
                self.facts[relation] += counts
        for item, count in other.items.items():
            self.items[item] = self.items.get(item, 0) + count


class Hypergraph(ABC):
    """One problem's chart, under Viterbi or inside. Counts are for inside alone, and are times the problem's weight.

    Attributes:
        value: the goal's.
        root: the goal's node, or None if it has no proof.
    """

    program: Program
    problem: Problem
    reader: Reader
    value: float
    pruned: int
    root: Node | None

    @abstractmethod
    def hyperedges(self, node: Node) -> Hyperedges:
        """Of ways that tie, the one that Viterbi would choose comes first."""

    def best_hyperedges(self, node: Node, most: int) -> tuple[list[float], Callable[[int], Edge]]:
        """As `hyperedges`, for the best few, in order."""
        scores, edge = self.hyperedges(node)
        best = scores.max()
        ranks = np.where(scores >= best - NEAR_TIE * (10 + abs(best)), -best, -scores).argsort(kind="stable")[:most]
        return scores[ranks].tolist(), lambda place: edge(ranks.item(place))

    @property
    def root_for_sampling(self) -> Node | None:
        return self.root

    def log_weight(self, estimate: float, choices: Sequence[Any]) -> float:
        """That of a proof whose ways' scores come to the estimate."""
        return estimate

    def entropy(self) -> float:
        """The log total less the mean log weight of a proof. The graph must have been solved by itself."""
        fixed = self.fixed_counts()
        assert fixed is not None
        mean = fixed.rules @ np.log([float(rule.weight) for rule in self.program.rules])
        for relation, facts in self.problem.facts.items():
            if relation in fixed.facts:
                mean += fixed.facts[relation] @ facts.log_weights
            elif not relation.is_fixed and not facts.is_unweighted:
                mean += np.vdot(self.fact_counts(relation), facts.form.arranged(facts.log_weights))
        return max(0.0, self.value - float(mean))

    @abstractmethod
    def item_counts(self, relation: Relation) -> Marginals:
        """For a type of item that differs from problem to problem."""

    @abstractmethod
    def fact_counts(self, relation: Relation) -> Floats:
        """For an input that each run gives, in the shape in which it came."""

    @abstractmethod
    def fixed_counts(self) -> FixedCounts | None:
        """Of problems that were solved together, one may have the sum of them all, and the others None."""

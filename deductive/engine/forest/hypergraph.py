"""A finished chart as a hypergraph. Each back end provides one, and every question about proofs is asked of it.

A node is an item or a *temporary*: the conclusion of one piece of a long rule that the planner has folded into pieces.
A hyperedge is one application of a rule or of a piece. Its *children* are the nodes among its premises.
"""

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

# An item or a temporary, in whatever form the back end likes.
Node = Hashable
# A hyperedge: its *origin*, from which the back end's `Reader` tells the rule and the facts, and its children.
Edge = tuple[Any, tuple[Node, ...]]


class Hyperedges(NamedTuple):
    """All the hyperedges of one node.

    Attributes:
        scores: each hyperedge's log weight plus the values of its children. All may be off by one constant.
        edge: builds the hyperedge that has a given index in `scores`.
    """

    scores: Floats
    edge: Callable[[int], Edge]

    @property
    def probabilities(self) -> Floats:
        """Each hyperedge's share of the node's total weight."""
        weights = np.exp(self.scores - self.scores.max())
        shares: Floats = weights / weights.sum()
        return shares


class Application(NamedTuple):
    """A hyperedge in terms of a rule as written. A *slot* is an index among that rule's premises.

    Attributes:
        rule: the rule's number.
        facts: the facts that the hyperedge uses, each after its slot.
        slots: the slot of each child. That of a temporary is ignored.
    """

    rule: int
    facts: tuple[tuple[int, Item], ...]
    slots: tuple[int, ...]


class Reader:
    """Translates a back end's nodes and origins into items and rules, even after their chart is gone.

    This base class serves a back end whose nodes are `Item`s, apart from temporaries, and whose origins are
    `Application`s.
    """

    def item(self, node: Node) -> Item | None:
        """Returns the node's item, or None for a temporary."""
        return node if isinstance(node, Item) else None

    def application(self, origin: Any) -> Application:
        """Returns the rule and the facts of the hyperedge that has this origin."""
        application: Application = origin
        return application

    def outline(self, origins: Iterable[Any]) -> Outline | None:
        """Returns a proof's outline from its hyperedges' origins in preorder, or None if it has no shortcut."""
        return None


class FixedCounts(NamedTuple):
    """The expected counts of what all problems share.

    Attributes:
        rules: the count of each rule.
        facts: for each fixed input, the count of each of its facts.
        items: the count of each static item, which is one that follows from the fixed inputs alone.
    """

    rules: Floats
    facts: dict[Relation, Floats]
    items: dict[Item, float]

    @staticmethod
    def none(program: Program, inputs: Problem) -> FixedCounts:
        """Returns counts of zero."""
        facts = {
            relation: np.zeros(len(given.columns)) for relation, given in inputs.facts.items() if relation.is_fixed
        }
        return FixedCounts(np.zeros(len(program.rules)), facts, {})

    def add(self, other: FixedCounts) -> None:
        """Adds the other counts to these, in place."""
        self.rules[:] += other.rules
        for relation, counts in other.facts.items():
            if relation in self.facts:
                self.facts[relation] += counts
        for item, count in other.items.items():
            self.items[item] = self.items.get(item, 0) + count


class Hypergraph(ABC):
    """One problem's chart, under Viterbi or inside.

    Expected counts are available only under inside, and are multiplied by the problem's weight.

    Attributes:
        value: the goal's log value.
        pruned: how many items pruning dropped.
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
        """Returns the node's hyperedges. Of those that tie, the one that Viterbi would choose comes first."""

    def best_hyperedges(self, node: Node, most: int) -> tuple[list[float], Callable[[int], Edge]]:
        """Returns the scores of the node's best hyperedges, up to `most` and best first, and a builder of each."""
        scores, edge = self.hyperedges(node)
        best = scores.max()
        ranks = np.where(scores >= best - NEAR_TIE * (10 + abs(best)), -best, -scores).argsort(kind="stable")[:most]
        return scores[ranks].tolist(), lambda place: edge(ranks.item(place))

    @property
    def root_for_sampling(self) -> Node | None:
        """The node at which sampling starts. It differs from `root` where hidden subsymbols must be drawn too."""
        return self.root

    def log_weight(self, estimate: float, choices: Sequence[Any]) -> float:
        """Returns the log weight of a proof whose hyperedges' scores sum to `estimate`.

        A graph whose scores are only approximate overrides this, and weighs the proof's `choices`.
        """
        return estimate

    def entropy(self) -> float:
        """Returns the log total less the mean log weight of a proof. The problem must not have been in a batch."""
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
        """Returns the expected counts of a type of item that is not static."""

    @abstractmethod
    def fact_counts(self, relation: Relation) -> Floats:
        """Returns the expected counts of an input that each problem gives, in the shape in which it was given."""

    @abstractmethod
    def fixed_counts(self) -> FixedCounts | None:
        """Returns the expected counts of the rules, the fixed inputs and the static items.

        Of problems that were solved together, one may return the sum for them all, and the others None.
        """

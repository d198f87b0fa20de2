"""The interface between the solver and its back ends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from threading import Event
from typing import Any, NamedTuple, TypeVar

import numpy as np

from deductive.engine.forest.hypergraph import Hypergraph
from deductive.engine.forest.proofs import Derivation
from deductive.engine.forest.solution import Solution
from deductive.engine.inputs.facts import Integers
from deductive.engine.inputs.problem import Problem
from deductive.logic.rules import Item, Relation
from deductive.strategies import CellFilter

NEVER_CANCELLED = Event()
Answer = TypeVar("Answer")
# Computes the answer to a question from one problem's hypergraph.
Read = Callable[[Hypergraph], Answer]


class Work(NamedTuple):
    """How many items were pushed onto an agenda, and how many were popped from it."""

    pushed: int
    popped: int


class Outcome(NamedTuple):
    """The result of one pass over one problem.

    Attributes:
        value: the goal's value.
        derivation: the goal's best proof, if the pass found it at no extra cost.
        pruned: how many items were dropped.
        work: the pushes and pops, if an agenda was used.
    """

    value: Any
    derivation: Derivation | None
    pruned: int
    work: Work | None = None


class Columns(NamedTuple):
    """Many items of one type, stored by column so that no `Item` need be built.

    Attributes:
        labels: each item's labels.
        positions: an array for each position field, with an entry for each item.
        values: each item's value.
    """

    labels: list[tuple[Hashable, ...]]
    positions: list[Integers]
    values: list[Any]

    @staticmethod
    def of(relation: Relation, values: Mapping[Item, Any]) -> "Columns":
        """Collects those of the given items that are of this relation."""
        items = [item for item in values if item.relation is relation]
        return Columns(
            [item.labels for item in items],
            [np.array([item.fields[k] for item in items], np.int64) for k in relation.position_fields],
            [values[item] for item in items],
        )


class Backend(ABC):
    """Runs one system under one semiring and strategy.

    In all methods, `keep` says which items of a cell survive pruning. Another thread may set `cancelled` to stop the
    work.
    """

    name: str

    @property
    def source(self) -> str | None:
        """The Python source of the generated kernel, or None if the back end generates none."""
        return None

    def estimate_items(self, problem: Problem) -> int:
        """Counts the items that are built to find the problem's A* estimates."""
        return 0

    def batch_size(self, problem: Problem) -> int:
        """Returns how many problems of this one's size are best solved together."""
        return 1

    @abstractmethod
    def solve(self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event) -> list[Outcome]:
        """Finds each problem's goal value. The problems have one size, and either all have a mask or none has."""

    @abstractmethod
    def solve_every_item(self, problem: Problem, keep: CellFilter) -> Solution:
        """Finds the value of every item in the problem's chart."""

    def columns(
        self, problems: Sequence[Problem], keep: CellFilter, relation: Relation, cancelled: Event
    ) -> list[Columns]:
        """Returns each problem's items of one type, with their values.

        A back end may skip the rules' filters here, and so return more items than the chart has.
        """
        return [Columns.of(relation, self.solve_every_item(problem, keep).values) for problem in problems]

    @abstractmethod
    def explore(
        self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event, read: Read[Answer], lasting: bool
    ) -> list[Answer]:
        """Solves each problem under Viterbi or inside, and returns what `read` makes of its hypergraph.

        The hypergraph is valid only during the call of `read`, unless `lasting` is true.
        """

    def dropped(self, problem: Problem, keep: CellFilter, relation: Relation) -> Columns:
        """Returns the items of the cell's type that `keep` drops, with the values by which they were ranked."""
        return Columns.of(relation, {})

    def for_chart(self) -> "Backend":
        """Returns a back end whose chart has exactly the items that the rules derive, with no filter skipped."""
        return self

"""What a back end gives the solver."""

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
Read = Callable[[Hypergraph], Answer]


class Work(NamedTuple):
    """How many items an agenda was given, and how many turns it gave out."""

    pushed: int
    popped: int


class Outcome(NamedTuple):
    """One pass over one problem: the goal's value, its best proof if that came free, and the items dropped."""

    value: Any
    derivation: Derivation | None
    pruned: int
    work: Work | None = None


class Columns(NamedTuple):
    """The items of one type in bulk: each one's labels, an array for each position, and each one's value."""

    labels: list[tuple[Hashable, ...]]
    positions: list[Integers]
    values: list[Any]

    @staticmethod
    def of(relation: Relation, values: Mapping[Item, Any]) -> "Columns":
        items = [item for item in values if item.relation is relation]
        return Columns(
            [item.labels for item in items],
            [np.array([item.fields[k] for item in items], np.int64) for k in relation.position_fields],
            [values[item] for item in items],
        )


class Backend(ABC):
    name: str

    @property
    def source(self) -> str | None:
        return None

    def estimate_items(self, problem: Problem) -> int:
        """How many items it takes to find the problem's estimates."""
        return 0

    def batch_size(self, problem: Problem) -> int:
        """How many problems of this one's size are best solved together."""
        return 1

    @abstractmethod
    def solve(self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event) -> list[Outcome]:
        """The problems have one size, and either all have a mask or none has."""

    @abstractmethod
    def solve_every_item(self, problem: Problem, keep: CellFilter) -> Solution: ...

    def columns(
        self, problems: Sequence[Problem], keep: CellFilter, relation: Relation, cancelled: Event
    ) -> list[Columns]:
        """Filters may be skipped, so that there may be more items than in a chart."""
        return [Columns.of(relation, self.solve_every_item(problem, keep).values) for problem in problems]

    @abstractmethod
    def explore(
        self, problems: Sequence[Problem], keep: CellFilter, cancelled: Event, read: Read[Answer], lasting: bool
    ) -> list[Answer]:
        """Under Viterbi or inside, reads each problem's hypergraph. Unless `lasting`, that is gone afterwards."""

    def dropped(self, problem: Problem, keep: CellFilter, relation: Relation) -> Columns:
        """The items of the cell's type that the filter drops, under the semiring that ranks them."""
        return Columns.of(relation, {})

    def for_chart(self) -> "Backend":
        """One that has just the items which the rules derive."""
        return self

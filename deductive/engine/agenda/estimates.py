"""What an agenda needs for A*: outside estimates, which the solver gets from another back end."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from threading import Event
from typing import Any, Protocol

from deductive.engine.agenda.model import AgendaModel
from deductive.engine.inputs.problem import Problem
from deductive.logic.rules import Relation
from deductive.logic.sorts import Labels
from deductive.strategies.item_function import Feature


class Estimator(Protocol):
    """Finds an upper bound on the outside score of each item.

    Attributes:
        relations: the types of item that have estimates.
    """

    relations: list[Relation]

    def batch_size(self, problem: Problem) -> int:
        """Returns how many problems of this one's size are best estimated together."""

    def estimates(
        self, problems: Sequence[Problem], cancelled: Event
    ) -> AbstractContextManager[list[dict[str, Any]] | None]:
        """Lends, for each problem, the fields of a search's memory that hold its estimates; or None if none exist."""

    def item_count(self, problem: Problem) -> int:
        """Counts the items that are built to find the problem's estimates."""


# Makes an estimator from the agenda's model and, for each sort, the coarse class of each label.
MakeEstimator = Callable[[AgendaModel, Mapping[Labels, Feature] | None], Estimator]

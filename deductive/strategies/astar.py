"""`astar`: best-first by score times an upper bound on the rest of a proof (Klein and Manning 2003)."""

from collections.abc import Callable, Mapping
from typing import Any

from deductive.errors import OptionError
from deductive.logic.sorts import Labels
from deductive.semirings import BOOLEAN, VITERBI, Semiring
from deductive.strategies.item_function import Feature, ItemFunction
from deductive.strategies.strategy import Ordering


class AStar(Ordering):
    """An item that gets a better score after its turn has another, so an estimate need only be admissible.

    Args:
        estimate: a function of an item's fields, never below the log weight of the best way on to the goal.
        projection: for sorts of labels, each label's class. The estimate is then the outside score among the
            classes, each rule having the greatest weight of any that it stands for. With neither argument, a
            parser projects its grammar, and a solver puts all the labels of a sort in one class.
        features: for the estimate, the numbers that stand for the labels of a field.
    """

    name = "astar"

    def __init__(
        self,
        estimate: Callable[..., float] | None = None,
        *,
        projection: Mapping[Labels, Feature] | None = None,
        **features: Feature,
    ) -> None:
        if (estimate is not None and projection is not None) or (estimate is None and features):
            raise OptionError("A* takes either an estimate, with numbers for its labels, or a projection")
        self.function = None if estimate is None else ItemFunction(estimate, features)
        self.projection = projection

    def check(self, semiring: Semiring[Any]) -> None:
        super().check(semiring)
        if semiring not in (VITERBI, BOOLEAN):
            raise OptionError(f"astar's estimates are log weights, which {semiring.name} has not: use bestfirst")

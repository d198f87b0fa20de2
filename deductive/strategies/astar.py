"""`astar`: best-first by score times an upper bound on the rest of a proof (Klein and Manning 2003)."""

from collections.abc import Callable, Mapping
from typing import Any

from deductive.errors import OptionError
from deductive.logic.sorts import Labels
from deductive.semirings import BOOLEAN, VITERBI, Semiring
from deductive.strategies.item_function import Feature, ItemFunction
from deductive.strategies.strategy import Ordering


class AStar(Ordering):
    """Best-first search in order of an item's score plus an estimate of its outside score, both as log weights.

    The answer is exact if the estimate is admissible. It need not be consistent: an item whose score improves after it
    was popped is pushed again. With no arguments, a parser makes a projection from its grammar, and a solver puts all
    the labels of a sort in one class. The semiring must be viterbi or boolean.

    Args:
        estimate: a function whose parameters are named after an item's fields. It must never return less than the
            item's best outside score, the log weight of the best way to complete it to a proof of the goal.
        projection: for each sort of labels, a dict or function that gives a label's class. The estimate is then the
            outside score among the classes, where a rule has the greatest weight of any that it stands for.
        **features: for a field of labels that `estimate` takes, a dict or function that gives the number, or the tuple
            of numbers, that it gets in place of each label.

    Raises:
        OptionError: if both an estimate and a projection are given, or features without an estimate.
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
            raise OptionError(
                f"astar's estimates are log weights, and the values of the {semiring.name} semiring may be something "
                "else: use bestfirst"
            )

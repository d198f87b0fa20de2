"""A user's own pruning."""

from collections.abc import Callable

from deductive.strategies.item_function import Feature, ItemFunction
from deductive.strategies.strategy import KEEP_ALL, CellFilter, Strategy


class Filter(Strategy):
    """Each cell keeps the items for which `function` is true.

    Args:
        function: its parameters are any of the names of the item's fields, `size`, `score` (the item's log merit),
            `best` (the highest in its cell) and `rank` (0 for that one).
        retry: whether to run again without the filter, when it loses every proof.
        features: the numbers that stand for the labels of a field.
    """

    def __init__(self, function: Callable[..., bool], /, *, retry: bool = True, **features: Feature) -> None:
        own = CellFilter(use_estimate=True, test=ItemFunction(function, features))
        self._passes = (own, KEEP_ALL) if retry else (own,)

    def passes(self) -> tuple[CellFilter, ...]:
        return self._passes

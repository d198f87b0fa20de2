"""A user's own order. The search ends at the first proof of the goal, which need not be the best."""

from collections.abc import Callable

from deductive.strategies.item_function import Feature, ItemFunction
from deductive.strategies.strategy import Ordering


class Priority(Ordering):
    """The item for which `function` is highest is next. Each item has one turn.

    Args:
        function: its parameters are any of `score`, `size` and the names of an item's fields.
        features: the numbers that stand for the labels of a field.
    """

    name = "a priority"
    is_exact = False

    def __init__(self, function: Callable[..., float], /, **features: Feature) -> None:
        self.function = ItemFunction(function, features)

"""`Priority`: an agenda in an order that the user writes."""

from collections.abc import Callable

from deductive.strategies.item_function import Feature, ItemFunction
from deductive.strategies.strategy import Ordering


class Priority(Ordering):
    """Pops the item for which `function` is highest first, and pops each item only once.

    The search ends at the first proof of the goal, which need not be the best. It needs a selective semiring.

    Args:
        function: a function that numba can compile. Each of its parameters is named after a field of the item, or is
            `score` (its log weight so far) or `size` (the problem's largest position).
        **features: for a field of labels that `function` takes, a dict or function that gives the number, or the tuple
            of numbers, that it gets in place of each label.

    Raises:
        OptionError: if `function` is not callable, or a feature is not one of its parameters.
    """

    name = "a priority"
    is_exact = False

    def __init__(self, function: Callable[..., float], /, **features: Feature) -> None:
        self.function = ItemFunction(function, features)

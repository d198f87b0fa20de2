"""`Filter`: pruning by a function that the user writes."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

from attrs import evolve

from deductive.strategies.item_function import Feature, ItemFunction
from deductive.strategies.strategy import KEEP_ALL, CellFilter, Strategy


class Filter(Strategy):
    """Keeps, in each cell, the items for which `function` returns true.

    Args:
        function: a function that numba can compile. Each of its parameters is named after a field of the item, or is
            `size` (the problem's largest position), `score` (the item's log merit), `best` (the highest score in its
            cell) or `rank` (0 for the item that has that score).
        retry: whether to run again without the filter, if it loses every proof.
        **features: for a field of labels that `function` takes, a dict or function that gives the number, or the tuple
            of numbers, that it gets in place of each label.

    Raises:
        OptionError: if `function` is not callable, or a feature is not one of its parameters.
    """

    def __init__(self, function: Callable[..., bool], /, *, retry: bool = True, **features: Feature) -> None:
        keep = CellFilter(use_estimate=True, test=ItemFunction(function, features))
        self._passes: tuple[CellFilter, ...] = (keep, KEEP_ALL) if retry else (keep,)

    def passes(self) -> tuple[CellFilter, ...]:
        return self._passes

    def relabeled(self, original: Callable[[Any], Any]) -> Self:
        strategy = copy(self)
        strategy._passes = tuple(
            evolve(keep, test=keep.test and keep.test.relabeled(original)) for keep in self._passes
        )
        return strategy

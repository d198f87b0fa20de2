"""Strategies from their spelling, such as `topk:5,merit=inside,retry=no`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from deductive._util.plugins import is_plugin, load_plugin
from deductive.errors import OptionError
from deductive.strategies.astar import AStar
from deductive.strategies.beam import Beam
from deductive.strategies.bestfirst import BestFirst
from deductive.strategies.coarse_to_fine import CoarseToFine
from deductive.strategies.exhaustive import Exhaustive
from deductive.strategies.strategy import Strategy
from deductive.strategies.topk import TopK

_STRATEGIES: dict[str, Callable[..., Strategy]] = {
    "exhaustive": Exhaustive,
    "bestfirst": BestFirst,
    "astar": AStar,
    "beam": Beam,
    "topk": TopK,
    "coarse-to-fine": CoarseToFine,
}
# The strategies that take a number after a colon, and options after commas; and the type of that number.
_NUMBER_TYPES: dict[str, Callable[[str], float]] = {"beam": float, "topk": int, "coarse-to-fine": float}
_OPTIONS: dict[str, dict[str, Any]] = {
    "merit=estimate": {"merit": "estimate"},
    "merit=inside": {"merit": "inside"},
    "retry=yes": {"retry": True},
    "retry=no": {"retry": False},
}


def as_strategy(strategy: Strategy | str) -> Strategy:
    """Return the strategy that a spelling names.

    Args:
        strategy: a spelling such as "bestfirst", "beam", "topk:5,retry=no" or "PATH.py:NAME". A number that is left out
            takes the strategy's default. A `Strategy` is returned as it is.

    Raises:
        OptionError: if the name, the number or an option is not valid.
    """
    if isinstance(strategy, Strategy):
        return strategy
    if isinstance(strategy, type):
        raise OptionError(f"give a strategy, not its class: {strategy.__name__}(…)")
    if is_plugin(strategy):
        loaded: Strategy = load_plugin(strategy, Strategy)
        return loaded
    if strategy in _STRATEGIES:
        return _STRATEGIES[strategy]()
    head, *options = (part.strip() for part in str(strategy).split(","))
    name, colon, written = head.partition(":")
    if name not in _NUMBER_TYPES:
        raise OptionError(
            f"unknown strategy {strategy!r}: choose beam:RATIO, topk:K, exhaustive, bestfirst, astar, coarse-to-fine "
            "or PATH.py:NAME"
        )
    make = _STRATEGIES[name]
    settings: dict[str, Any] = {}
    for option in options:
        if option not in _OPTIONS or (make is CoarseToFine and "merit" in option):
            raise OptionError(f"unknown option {option!r} in {strategy!r}: choose {', '.join(_OPTIONS)}")
        settings |= _OPTIONS[option]
    if not colon:
        return make(**settings)
    number: float | str = written
    with suppress(ValueError):  # the strategy itself says what its number must be
        number = _NUMBER_TYPES[name](written)
    return make(number, **settings)

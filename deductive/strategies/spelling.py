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

_PLAIN: dict[str, Callable[[], Strategy]] = {"exhaustive": Exhaustive, "bestfirst": BestFirst, "astar": AStar}
_PLAIN["coarse-to-fine"] = CoarseToFine
_PRUNING: dict[str, tuple[Callable[..., Strategy], Callable[[str], float]]] = {
    "beam": (Beam, float),
    "topk": (TopK, int),
    "coarse-to-fine": (CoarseToFine, float),
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "merit=estimate": {"merit": "estimate"},
    "merit=inside": {"merit": "inside"},
    "retry=yes": {"retry": True},
    "retry=no": {"retry": False},
}


def as_strategy(strategy: Strategy | str) -> Strategy:
    if isinstance(strategy, Strategy):
        return strategy
    if isinstance(strategy, type):
        raise OptionError(f"give a strategy, not its class: {strategy.__name__}(…)")
    if is_plugin(strategy):
        loaded: Strategy = load_plugin(strategy, Strategy)
        return loaded
    if strategy in _PLAIN:
        return _PLAIN[strategy]()
    name, _, rest = str(strategy).partition(":")
    if name not in _PRUNING:
        raise OptionError(
            f"unknown strategy {strategy!r}: choose beam:RATIO, topk:K, {', '.join(_PLAIN)} or PATH.py:NAME"
        )
    make, read_number = _PRUNING[name]
    written, *options = (part.strip() for part in rest.split(","))
    settings: dict[str, Any] = {}
    for option in options:
        if option not in _OPTIONS or (make is CoarseToFine and "merit" in option):
            raise OptionError(f"unknown option {option!r} in {strategy!r}: choose {', '.join(_OPTIONS)}")
        settings |= _OPTIONS[option]
    width: float | str = written
    with suppress(ValueError):  # the strategy itself says what its number must be
        width = read_number(written)
    return make(width, **settings)

"""The base classes of strategies. A strategy runs nothing itself: it describes passes, which the engine runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any, Literal, Self

from attrs import field, frozen

from deductive.errors import OptionError
from deductive.semirings import Semiring
from deductive.strategies.item_function import ItemFunction


@frozen
class CellFilter:
    """Which items of each cell one pass keeps. With the defaults it keeps them all.

    Attributes:
        keep: if not 0, keep only this many items, those of highest merit.
        ratio: keep only the items whose merit is at least this times the best in the cell.
        use_estimate: whether an item's merit is its value times the system's outside estimate, or its value alone.
        test: if given, keep only the items for which this function is true.
        least_probability: keep only the items whose class has at least this posterior probability in a coarse pass.
    """

    keep: int = 0
    ratio: float = 0.0
    use_estimate: bool = False
    test: ItemFunction | None = None
    least_probability: float = 0.0


KEEP_ALL = CellFilter()


class Strategy(ABC):
    """The base class of strategies, which say in what order items are proved and which are pruned.

    A pruning strategy of your own needs only `passes`. For an order of your own, see `Priority`.
    """

    @abstractmethod
    def passes(self) -> tuple[CellFilter, ...]:
        """The filter for each pass over a problem. A pass runs only if the one before it pruned every proof."""

    def check(self, semiring: Semiring[Any]) -> None:  # noqa: B027
        """Raise `OptionError` if the strategy could give a wrong answer in this semiring."""

    def relabeled(self, original: Callable[[Any], Any]) -> Self:
        """The strategy for labels that stand for others, so that a user's function still gets the labels it knows."""
        return self

    @property
    def allows_folding(self) -> bool:
        """Whether a long rule may be split into shorter ones. A user's priority cannot rank the new items."""
        return True

    @property
    def prunes(self) -> bool:
        """Whether any pass may drop items."""
        return self.passes() != (KEEP_ALL,)

    @property
    def uses_estimate(self) -> bool:
        """Whether any pass ranks items with the system's outside estimate."""
        return any(keep.use_estimate for keep in self.passes())


class Ordering(Strategy):
    """A strategy that pops items from an agenda by priority, and stops at the goal.

    It needs a selective semiring. An exact one also needs that no conclusion scores better than its premises: either no
    weight is above one, or an A* projection accounts for those that are.

    Attributes:
        name: what messages call it.
        is_exact: whether the first proof of the goal is sure to be the best.
        function: the user's estimate or priority, if any.
    """

    name: str
    is_exact = True
    function: ItemFunction | None = None

    def passes(self) -> tuple[CellFilter, ...]:
        return (KEEP_ALL,)

    @property
    def allows_folding(self) -> bool:
        return self.is_exact

    def relabeled(self, original: Callable[[Any], Any]) -> Self:
        if self.function is None:
            return self
        strategy = copy(self)
        strategy.function = self.function.relabeled(original)
        return strategy

    def check(self, semiring: Semiring[Any]) -> None:
        if not semiring.selective:
            raise OptionError(
                f"{self.name} stops at the goal's first proof, but the {semiring.name} semiring needs them all: "
                "use viterbi or boolean with it, or exhaustive, beam or topk"
            )


@frozen(kw_only=True)
class Pruning(Strategy):
    """A strategy that ranks each cell's items by merit, and drops the worst.

    Attributes:
        merit: "estimate" ranks by value times the system's outside estimate, "inside" by value alone.
        retry: whether to widen the filter, in the end to everything, when it loses every proof.
    """

    merit: Literal["estimate", "inside"] = field(default="estimate")
    retry: bool = True

    @merit.validator
    def _check_merit(self, _: object, merit: str) -> None:
        if merit not in ("estimate", "inside"):
            raise OptionError(f"unknown merit {merit!r}: choose estimate or inside")

    @abstractmethod
    def widened(self, times: int) -> CellFilter:
        """The filter to use after pruning has lost every proof this many `times`."""

    def passes(self) -> tuple[CellFilter, ...]:
        return (*map(self.widened, range(3)), KEEP_ALL) if self.retry else (self.widened(0),)

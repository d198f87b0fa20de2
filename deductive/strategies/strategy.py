"""A strategy is data: the passes that the engine tries in turn, until one proves the goal."""

from abc import ABC, abstractmethod
from typing import Any, Literal

from attrs import field, frozen

from deductive.errors import OptionError
from deductive.semirings import Semiring
from deductive.strategies.item_function import ItemFunction


@frozen
class CellFilter:
    """What a pass keeps of a cell: the `keep` best, those within `ratio` of the best, those that pass `test`.

    Or those whose class has `least_probability` in a coarser pass.
    """

    keep: int = 0
    ratio: float = 0.0
    use_estimate: bool = False
    test: ItemFunction | None = None
    least_probability: float = 0.0


KEEP_ALL = CellFilter()


class Strategy(ABC):
    @abstractmethod
    def passes(self) -> tuple[CellFilter, ...]:
        """The filter of each pass. A pass runs only if the one before it pruned every proof away."""

    def check(self, semiring: Semiring[Any]) -> None:  # noqa: B027
        """Raises `OptionError` if the strategy cannot be right in this semiring."""

    @property
    def allows_folding(self) -> bool:
        """Whether long rules may be taken in pieces, which a user's priority could not judge."""
        return True

    @property
    def prunes(self) -> bool:
        return self.passes() != (KEEP_ALL,)

    @property
    def uses_estimate(self) -> bool:
        return any(keep.use_estimate for keep in self.passes())


class Ordering(Strategy):
    """A strategy that takes items by priority, and stops at the goal.

    It needs a semiring that selects one proof. An exact one also needs that no conclusion beats its premises:
    weights of at most one, or a projection that allows for the others.

    Attributes:
        function: a user's estimate or priority.
    """

    name: str
    is_exact = True
    function: ItemFunction | None = None

    def passes(self) -> tuple[CellFilter, ...]:
        return (KEEP_ALL,)

    @property
    def allows_folding(self) -> bool:
        return self.is_exact

    def check(self, semiring: Semiring[Any]) -> None:
        if not semiring.selective:
            raise OptionError(
                f"{self.name} stops at the goal's first proof, but the {semiring.name} semiring needs them all: "
                "use viterbi or boolean with it, or exhaustive, beam or topk"
            )


@frozen(kw_only=True)
class Pruning(Strategy):
    """A strategy that ranks each cell's items by merit.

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
        """The filter after that many retries."""

    def passes(self) -> tuple[CellFilter, ...]:
        return (*map(self.widened, range(3)), KEEP_ALL) if self.retry else (self.widened(0),)

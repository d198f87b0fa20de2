"""A strategy is data: the passes that the engine tries in turn, until one proves the goal."""

from abc import ABC, abstractmethod
from typing import Literal

from attrs import field, frozen

from deductive.errors import OptionError


@frozen
class CellFilter:
    """What one pass keeps of each cell: the `keep` best, or those within `ratio` of the best, or all."""

    keep: int = 0
    ratio: float = 0.0
    use_estimate: bool = False


KEEP_ALL = CellFilter()


class Strategy(ABC):
    @abstractmethod
    def passes(self) -> tuple[CellFilter, ...]:
        """The filter of each pass. A pass runs only if the one before it pruned every proof away."""

    @property
    def prunes(self) -> bool:
        return self.passes() != (KEEP_ALL,)

    @property
    def uses_estimate(self) -> bool:
        return any(keep.use_estimate for keep in self.passes())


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

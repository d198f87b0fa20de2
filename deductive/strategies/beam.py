"""`beam:R`: each cell drops the items whose merit is below R times its best."""

from numbers import Real

from attrs import field, frozen

from deductive.errors import OptionError
from deductive.strategies.strategy import CellFilter, Pruning


@frozen
class Beam(Pruning):
    """Prunes, in each cell, the items whose merit is less than `ratio` times that of the cell's best item.

    Args:
        ratio: above 0 and at most 1. A smaller ratio keeps more items.
        merit: "estimate" ranks an item by its value times the system's outside estimate, "inside" by its value alone.
        retry: if pruning loses every proof, whether to try twice more, dividing the ratio by 100 each time, and then
            without pruning.

    Raises:
        OptionError: if the ratio is out of range, or the merit is unknown.
    """

    ratio: float = field(default=1e-4)

    @ratio.validator
    def _check_ratio(self, _: object, ratio: float) -> None:
        if not isinstance(ratio, Real) or not 0 < ratio <= 1:
            raise OptionError(f"a beam's ratio is above 0 and at most 1, as in beam:0.01, not {ratio!r}")

    def widened(self, times: int) -> CellFilter:
        return CellFilter(ratio=self.ratio / 100**times, use_estimate=self.merit == "estimate")

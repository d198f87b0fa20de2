"""`beam:R`: each cell drops the items whose merit is below R times its best."""

from numbers import Real

from attrs import field, frozen

from deductive.errors import OptionError
from deductive.strategies.strategy import CellFilter, Pruning


@frozen
class Beam(Pruning):
    ratio: float = field()

    @ratio.validator
    def _check_ratio(self, _: object, ratio: float) -> None:
        if not isinstance(ratio, Real) or not 0 < ratio <= 1:
            raise OptionError(f"a beam's ratio is above 0 and at most 1, as in beam:0.01, not {ratio!r}")

    def widened(self, times: int) -> CellFilter:
        return CellFilter(ratio=self.ratio / 100**times, use_estimate=self.merit == "estimate")

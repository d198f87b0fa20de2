"""`topk:K`: each cell keeps its K items of highest merit. Ties go to the earlier label."""

from numbers import Integral

from attrs import field, frozen

from deductive.errors import OptionError
from deductive.strategies.strategy import CellFilter, Pruning


@frozen
class TopK(Pruning):
    k: int = field()

    @k.validator
    def _check_k(self, _: object, k: int) -> None:
        if not isinstance(k, Integral) or k < 1:
            raise OptionError(f"top-K keeps a whole number of items, 1 or more, as in topk:5, not {k!r}")

    def widened(self, times: int) -> CellFilter:
        return CellFilter(keep=self.k * 4**times, use_estimate=self.merit == "estimate")

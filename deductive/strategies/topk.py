"""`topk:K`: each cell keeps its K items of highest merit. Ties go to the earlier label."""

from numbers import Integral

from attrs import field, frozen

from deductive.errors import OptionError
from deductive.strategies.strategy import CellFilter, Pruning


@frozen
class TopK(Pruning):
    """Keeps, in each cell, the `k` items of highest merit. Ties go to the earlier label.

    Args:
        k: how many items a cell keeps, 1 or more.
        merit: "estimate" ranks an item by its value times the system's outside estimate, "inside" by its value alone.
        retry: if pruning loses every proof, whether to try twice more, multiplying `k` by 4 each time, and then without
            pruning.

    Raises:
        OptionError: if `k` is not a whole number of 1 or more, or the merit is unknown.
    """

    k: int = field(default=10)

    @k.validator
    def _check_k(self, _: object, k: int) -> None:
        if not isinstance(k, Integral) or k < 1:
            raise OptionError(f"top-K keeps a whole number of items, 1 or more, as in topk:5, not {k!r}")

    def widened(self, times: int) -> CellFilter:
        return CellFilter(keep=self.k * 4**times, use_estimate=self.merit == "estimate")

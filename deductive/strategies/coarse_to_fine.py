"""`coarse-to-fine:T`: a pass over classes of labels comes first, and prunes what is less probable than T."""

from collections.abc import Mapping
from numbers import Real

from attrs import field, frozen

from deductive.errors import OptionError
from deductive.logic.sorts import Labels
from deductive.strategies.item_function import Feature
from deductive.strategies.strategy import KEEP_ALL, CellFilter, Strategy

# The default thresholds. An item's probability is shared among its many hyperedges, so theirs is lower.
FOR_ITEMS, FOR_HYPEREDGES = 1e-3, 4e-5


@frozen(eq=False)
class CoarseToFine(Strategy):
    """Solves the problem over classes of labels first, and then proves only items whose class was probable there.

    In a model with subsymbols, the plain labels are the classes, and single hyperedges are pruned in place of items.

    Args:
        threshold: the least posterior probability that survives, between 0 and 1. The default is 0.001 for items, and
            0.00004 for hyperedges.
        projection: for each sort of labels, a dict or function that gives a label's class. A parser makes one from its
            grammar.
        priors: a dict or function that says how common each label is; by default all are equally so. The coarse weights
            of a fixed input are a mean, weighted by these, over the labels of its first projected field, and a sum over
            those of its other fields.
        retry: if pruning loses every proof, whether to try again with the threshold divided by 10,000, and then without
            pruning.

    Raises:
        OptionError: if the threshold is out of range.
    """

    threshold: float | None = field(default=None)
    projection: Mapping[Labels, Feature] | None = field(default=None, kw_only=True)
    priors: Feature = field(factory=dict, kw_only=True)
    retry: bool = field(default=True, kw_only=True)

    @threshold.validator
    def _check(self, _: object, threshold: float | None) -> None:
        if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold < 1):
            raise OptionError(f"a threshold is between 0 and 1, as in coarse-to-fine:0.0001, not {threshold!r}")

    @property
    def threshold_for_hyperedges(self) -> float:
        return self.threshold or FOR_HYPEREDGES

    def passes(self) -> tuple[CellFilter, ...]:
        first, second = (CellFilter(least_probability=(self.threshold or FOR_ITEMS) * share) for share in (1, 1e-4))
        return (first, second, KEEP_ALL) if self.retry else (first,)

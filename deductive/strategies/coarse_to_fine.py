"""`coarse-to-fine:T`: a pass over classes of labels comes first, and what is less probable there than T is dropped."""

from collections.abc import Mapping
from numbers import Real

from attrs import field, frozen

from deductive.errors import OptionError
from deductive.logic.sorts import Labels
from deductive.strategies.item_function import Feature
from deductive.strategies.strategy import KEEP_ALL, CellFilter, Strategy

# An item has many ways, so each of those needs less.
FOR_ITEMS, FOR_HYPEREDGES = 1e-3, 4e-5


@frozen(eq=False)
class CoarseToFine(Strategy):
    """With subsymbols, the plain labels are the classes, and it drops single ways.

    Attributes:
        projection: for sorts of labels, each label's class. A parser has one for its grammar.
        priors: how common each label is, by default one. A fixed input's coarse weights are a mean over the labels of
            its first projected field, and a sum over the others.
        retry: whether to lower the threshold, in the end to zero, when it loses every proof.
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

"""Expectation semirings. A value is a pair: the log of the proofs' total weight, and a weighted mean over them.

Eisner's (2002) pairs hold the weight times the mean instead, which underflows for a long sentence.
"""

import math
from collections.abc import Callable
from typing import Any

from deductive.errors import OptionError
from deductive.semirings.semiring import Semiring

Pair = tuple[float, Any]


class MeanSemiring(Semiring[Pair]):
    """A semiring whose value is a log total and a mean over the proofs, as those of entropy and `expectation` are."""


def _of_means(name: str, zero_mean: Any, entropy_share: float, lift_log: Callable[[float], Pair]) -> Semiring[Pair]:
    """Make a semiring of pairs (log total, mean).

    Args:
        zero_mean: the mean that is zero, as a number or an array.
        entropy_share: how much of the entropy of each choice between proofs is added to the mean: 1 for the entropy
            semiring, and 0 for plain expectations.
    """

    def plus(a: Pair, b: Pair) -> Pair:
        high, low = (a, b) if a[0] >= b[0] else (b, a)
        if low[0] == -math.inf or high[0] == math.inf:
            return high
        gap = low[0] - high[0]
        growth = math.log1p(math.exp(gap))
        share = math.exp(gap - growth)
        return high[0] + growth, high[1] + share * (low[1] - high[1]) + entropy_share * (growth - share * gap)

    def times(a: Pair, b: Pair) -> Pair:
        return (-math.inf, 0.0 * a[1]) if a[0] == -math.inf or b[0] == -math.inf else (a[0] + b[0], a[1] + b[1])

    def star(a: Pair) -> Pair:
        if a[0] == -math.inf:
            return 0.0, zero_mean
        if a[0] > -1e-15:
            return math.inf, zero_mean
        # `rounds` is the expected number of times round the cycle.
        total, rounds = -math.log(-math.expm1(a[0])), -math.exp(a[0]) / math.expm1(a[0])
        return total, rounds * a[1] + entropy_share * (total - rounds * a[0])

    def lift(weight: Any) -> Pair:
        if not isinstance(weight, tuple):
            return lift_log(math.log(weight)) if weight else (-math.inf, zero_mean)
        return (math.log(weight[0]), zero_mean + weight[1]) if weight[0] else (-math.inf, zero_mean)

    def close(a: Pair, b: Pair) -> bool:
        # A mean can be no more precise than the log totals that weigh it, which under a mask are huge.
        rounding = 1e-13 + 1e-15 * abs(a[0]) if math.isfinite(a[0]) else 1e-13
        gaps = abs(a[1] - b[1]) <= rounding * (1 + abs(a[1]))
        return math.isclose(a[0], b[0], rel_tol=1e-14, abs_tol=1e-14) and all(getattr(gaps, "flat", [gaps]))

    return MeanSemiring(
        name,
        (-math.inf, zero_mean),
        (0.0, zero_mean),
        plus,
        times,
        star=star,
        lift=lift,
        lift_log=lift_log,
        commutative=True,
        close=close,
        diverged=lambda value: value[0] == math.inf,
    )


# A value is (log total weight, entropy of the distribution over proofs, in nats).
ENTROPY = _of_means("entropy", 0.0, 1.0, lambda log_weight: (log_weight, 0.0))


def expectation(feature: Callable[[float], Any] | None = None, *, size: int | None = None) -> Semiring[Pair]:
    """Make a semiring for the expected sum of the features of a proof's facts.

    A value is a pair: the natural logarithm of the proofs' total weight, and that expectation. A fact gets its feature
    either by having a pair `(weight, feature)` as its weight, or from `feature`. Otherwise its feature is zero.

    Args:
        feature: a function from a fact's log weight to its feature.
        size: if given, a feature is an array of this many numbers, and the interpreter runs the system. By default a
            feature is one number.

    Returns:
        The semiring.

    Raises:
        OptionError: if `size` is less than 1.
    """
    import numpy as np

    if size is not None and size < 1:
        raise OptionError(f"a feature has at least one number, not {size}")
    nothing = 0.0 if size is None else np.zeros(size)
    return _of_means("expectation", nothing, 0.0, lambda log: (log, nothing + feature(log) if feature else nothing))

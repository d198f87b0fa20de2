"""How a semiring's values are written as a kernel's numbers, and read back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from deductive.engine.facts import Floats, Integers
from deductive.engine.kernel.arithmetic import COUNTS, LOG_SUM, MAX32, RESIDUES, SCALED_SUM, Arithmetic

LOG_2 = math.log(2)
# Facts further below the largest than this many binary digits are past the range of scaled sums anyway.
DEEPEST_FACT = -1000


@frozen
class Encoding:
    """Log weights as they are."""

    arithmetic: Arithmetic

    def weights(self, values: Sequence[Any]) -> Floats:
        return np.asarray(values, np.float64)

    def facts(self, log_weights: Floats) -> tuple[Floats, int]:
        """The stored values, and the exponent that they lack."""
        return log_weights, 0

    def decode(self, stored: NDArray[Any], exponents: Integers) -> list[Any]:
        values: list[Any] = stored.tolist()
        return values


@frozen
class Scaled(Encoding):
    """Log weights as plain numbers."""

    arithmetic: Arithmetic = SCALED_SUM

    def weights(self, values: Sequence[Any]) -> Floats:
        # A weight past these bounds is past the kernel's too, which then says so.
        return np.exp(np.clip(super().weights(values), -700, 700))

    def facts(self, log_weights: Floats) -> tuple[Floats, int]:
        own = np.floor(log_weights / LOG_2)
        top = own.max() if len(own) else 0
        fraction = np.exp(np.clip(log_weights - own * LOG_2, -1, 1))
        return np.ldexp(fraction, np.maximum(own - top, DEEPEST_FACT).astype(np.int32)), int(top)

    def decode(self, stored: NDArray[Any], exponents: Integers) -> list[Any]:
        fraction, own = np.frexp(stored)
        with np.errstate(divide="ignore"):
            return super().decode(np.log(2 * fraction) + (own - 1 + exponents) * LOG_2, exponents)


@frozen
class Unweighted(Encoding):
    """For the semirings in which each fact is worth one."""

    def facts(self, log_weights: Floats) -> tuple[Floats, int]:
        return np.full(len(log_weights), self.arithmetic.one, np.float64), 0


@frozen
class Truth(Unweighted):
    """Booleans as a maximum in which every weight is one."""

    arithmetic: Arithmetic = MAX32

    def weights(self, values: Sequence[Any]) -> Floats:
        return np.zeros(len(values))

    def decode(self, stored: NDArray[Any], exponents: Integers) -> list[Any]:
        return super().decode(stored == 0, exponents)


@frozen
class Counts(Unweighted):
    """Counts as floats: exact below 2^53, infinity if too large, and NaN if truly infinite."""

    arithmetic: Arithmetic = COUNTS

    def weights(self, values: Sequence[Any]) -> Floats:
        return super().weights([math.nan if n == math.inf else n if n < 1e308 else math.inf for n in values])


@frozen
class LogCounts(Unweighted):
    """The logarithm of each finite count. No infinite weight takes part in one, so those are dropped."""

    arithmetic: Arithmetic = LOG_SUM

    def weights(self, values: Sequence[Any]) -> Floats:
        return super().weights([-math.inf if n == math.inf else math.log(n) for n in values])


@frozen(kw_only=True)
class Residues(Unweighted):
    """Each finite count's remainder."""

    modulus: int
    arithmetic: Arithmetic = RESIDUES

    def weights(self, values: Sequence[Any]) -> Floats:
        return super().weights([0 if n == math.inf else n % self.modulus for n in values])

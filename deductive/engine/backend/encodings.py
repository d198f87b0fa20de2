"""How a semiring's values are written as a kernel's numbers, and read back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from deductive.engine.inputs.facts import Floats, Integers
from deductive.engine.jit import arithmetic as machine
from deductive.engine.jit.arithmetic import COUNTS, LOG_SUM, MAX32, RESIDUES, SCALED_SUM, Arithmetic
from deductive.engine.jit.user_functions import CompiledSemiring

LOG_2 = math.log(2)
# Scaled weights are clipped to this, and facts to as far below the largest.
LARGEST_LOG = 700
# The exponents of a proof's facts are summed as integers, so none may be lower than this.
LOWEST_EXPONENT = -(1 << 21)
# Sums of log weights beyond this could overflow float32.
LARGEST_SINGLE_LOG = 1e32


def lowest_exponent(weights: Floats) -> int:
    """A bound on scaled weights. If one was clipped, it is so low that a kernel which uses it gives up."""
    low, high = math.log(weights.min(initial=1)), math.log(weights.max(initial=1))
    return math.floor(low / LOG_2) if max(-low, high) < LARGEST_LOG - 2 else -(1 << 20)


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
class Estimates(Encoding):
    """Log weights in float32, for ranking and bounding. One that is too low for float32 is raised, and so not lost."""

    arithmetic: Arithmetic = MAX32

    def weights(self, values: Sequence[Any]) -> Floats:
        return self.facts(super().weights(values))[0]

    def facts(self, log_weights: Floats) -> tuple[Floats, int]:
        return np.where(log_weights > -np.inf, np.maximum(log_weights, -LARGEST_SINGLE_LOG), -np.inf), 0


@frozen
class Scaled(Encoding):
    """Log weights as plain numbers."""

    arithmetic: Arithmetic = SCALED_SUM

    def weights(self, values: Sequence[Any]) -> Floats:
        return np.exp(np.clip(super().weights(values), -LARGEST_LOG, LARGEST_LOG))

    def facts(self, log_weights: Floats) -> tuple[Floats, int]:
        """A weight of zero gets some other value."""
        highest, lowest = log_weights.max(initial=-np.inf), log_weights.min(initial=0)
        top = max(math.floor(highest / LOG_2), LOWEST_EXPONENT) if highest > -np.inf else 0
        if max(highest, -lowest) < LARGEST_LOG / 2:
            numbers = np.exp(log_weights)
            return np.multiply(numbers, 2.0**-top, out=numbers), top
        # Scaling by powers of two is exact, so a weight gets the same digits whichever way its batch goes.
        log_weights = np.maximum(log_weights, (top - 2 * LARGEST_LOG) * LOG_2)
        taken = np.where(np.abs(log_weights) < LARGEST_LOG / 2, 0, np.floor(log_weights / LOG_2))
        fraction, own = np.frexp(np.exp(np.clip(log_weights - taken * LOG_2, -LARGEST_LOG, LARGEST_LOG)))
        return np.ldexp(fraction, np.maximum(own + taken - top, -LARGEST_LOG // LOG_2).astype(np.int32)), top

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


@frozen(kw_only=True)
class Users(Encoding):
    """A user's values, each filled up to the arithmetic's words."""

    compiled: CompiledSemiring

    def weights(self, values: Sequence[Any]) -> Floats:
        return np.pad(self.compiled.encode(values), ((0, 0), (0, self.arithmetic.words - self.compiled.words))).ravel()

    def decode(self, stored: NDArray[Any], exponents: Integers) -> list[Any]:
        return self.compiled.decode(stored[:, : self.compiled.words])

    def table(self) -> Floats:
        """A new one for each run, since a kernel notes a failure in it."""
        table, semiring = np.zeros(machine.USERS_FAILED + 1), self.compiled.semiring
        for place, value in ((machine.USERS_ZERO, semiring.zero), (machine.USERS_ONE, semiring.one)):
            table[place : place + machine.MOST_WORDS] = np.resize(self.weights([value]), machine.MOST_WORDS)
        table.view(np.int64)[[machine.USERS_PLUS, machine.USERS_TIMES]] = (
            self.compiled.plus.address,
            self.compiled.times.address,
        )
        return table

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
    """Returns a binary exponent that none of these scaled weights lies below.

    If a weight was clipped, the exponent is so low that a kernel which uses it gives up on scaled arithmetic.
    """
    low, high = math.log(weights.min(initial=1)), math.log(weights.max(initial=1))
    return math.floor(low / LOG_2) if max(-low, high) < LARGEST_LOG - 2 else -(1 << 20)


@frozen
class Encoding:
    """Converts between a semiring's values and the numbers of one kernel arithmetic.

    This base class stores log weights unchanged, which suits Viterbi and the log-space sum.
    """

    arithmetic: Arithmetic

    def weights(self, values: Sequence[Any]) -> Floats:
        """Encodes values of the semiring, such as the weights of rules."""
        return np.asarray(values, np.float64)

    def facts(self, log_weights: Floats) -> tuple[Floats, int]:
        """Encodes facts' log weights. Returns the numbers, and the exponent of a power of two divided out of them."""
        return log_weights, 0

    def decode(self, stored: NDArray[Any], exponents: Integers) -> list[Any]:
        """Returns the semiring's values for a kernel's numbers, each scaled by two to the power of its exponent."""
        values: list[Any] = stored.tolist()
        return values


@frozen
class Estimates(Encoding):
    """Stores log weights in float32, for ranking and bounding.

    A weight too low for float32 is raised to the lowest that is safe, so that it does not turn into zero.
    """

    arithmetic: Arithmetic = MAX32

    def weights(self, values: Sequence[Any]) -> Floats:
        return self.facts(super().weights(values))[0]

    def facts(self, log_weights: Floats) -> tuple[Floats, int]:
        return np.where(log_weights > -np.inf, np.maximum(log_weights, -LARGEST_SINGLE_LOG), -np.inf), 0


@frozen
class Scaled(Encoding):
    """Stores weights as plain numbers times a shared power of two, so that sums need no logarithms."""

    arithmetic: Arithmetic = SCALED_SUM

    def weights(self, values: Sequence[Any]) -> Floats:
        return np.exp(np.clip(super().weights(values), -LARGEST_LOG, LARGEST_LOG))

    def facts(self, log_weights: Floats) -> tuple[Floats, int]:
        """Scales the facts so that the largest is near one. A weight of zero is not kept as zero."""
        highest, lowest = log_weights.max(initial=-np.inf), log_weights.min(initial=0)
        top = max(math.floor(highest / LOG_2), LOWEST_EXPONENT) if highest > -np.inf else 0
        if max(highest, -lowest) < LARGEST_LOG / 2:
            numbers = np.exp(log_weights)
            return np.multiply(numbers, 2.0**-top, out=numbers), top
        # Scaling by powers of two is exact, so a weight gets the same digits whichever branch its batch takes.
        log_weights = np.maximum(log_weights, (top - 2 * LARGEST_LOG) * LOG_2)
        removed = np.where(np.abs(log_weights) < LARGEST_LOG / 2, 0, np.floor(log_weights / LOG_2))
        fraction, exponents = np.frexp(np.exp(np.clip(log_weights - removed * LOG_2, -LARGEST_LOG, LARGEST_LOG)))
        return np.ldexp(fraction, np.maximum(exponents + removed - top, -LARGEST_LOG // LOG_2).astype(np.int32)), top

    def decode(self, stored: NDArray[Any], exponents: Integers) -> list[Any]:
        fraction, stored_exponents = np.frexp(stored)
        with np.errstate(divide="ignore"):
            return super().decode(np.log(2 * fraction) + (stored_exponents - 1 + exponents) * LOG_2, exponents)


@frozen
class Unweighted(Encoding):
    """The base of the encodings that ignore facts' weights: each fact is worth the semiring's one."""

    def facts(self, log_weights: Floats) -> tuple[Floats, int]:
        return np.full(len(log_weights), self.arithmetic.one, np.float64), 0


@frozen
class Truth(Unweighted):
    """Computes Booleans as Viterbi with every weight one: true is a log weight of zero."""

    arithmetic: Arithmetic = MAX32

    def weights(self, values: Sequence[Any]) -> Floats:
        return np.zeros(len(values))

    def decode(self, stored: NDArray[Any], exponents: Integers) -> list[Any]:
        return super().decode(stored == 0, exponents)


@frozen
class Counts(Unweighted):
    """Stores counts as floats: exact below 2^53, infinity if too large for a float, and NaN if truly infinite."""

    arithmetic: Arithmetic = COUNTS

    def weights(self, values: Sequence[Any]) -> Floats:
        return super().weights([_count_as_float(n) for n in values])


def _count_as_float(count: float) -> float:
    if count == math.inf:
        return math.nan
    return count if count < 1e308 else math.inf


@frozen
class LogCounts(Unweighted):
    """Stores the logarithm of each finite count, to find how large counts are that overflow a float.

    No infinite weight takes part in a finite count, so infinite weights are stored as zero.
    """

    arithmetic: Arithmetic = LOG_SUM

    def weights(self, values: Sequence[Any]) -> Floats:
        return super().weights([-math.inf if n == math.inf else math.log(n) for n in values])


@frozen(kw_only=True)
class Residues(Unweighted):
    """Stores each finite count as its remainder modulo `modulus`."""

    modulus: int
    arithmetic: Arithmetic = RESIDUES

    def weights(self, values: Sequence[Any]) -> Floats:
        return super().weights([0 if n == math.inf else n % self.modulus for n in values])


@frozen(kw_only=True)
class Users(Encoding):
    """Stores the values of a user's semiring, each padded to the number of floats that the arithmetic uses."""

    compiled: CompiledSemiring

    def weights(self, values: Sequence[Any]) -> Floats:
        return np.pad(self.compiled.encode(values), ((0, 0), (0, self.arithmetic.words - self.compiled.words))).ravel()

    def decode(self, stored: NDArray[Any], exponents: Integers) -> list[Any]:
        return self.compiled.decode(stored[:, : self.compiled.words])

    def table(self) -> Floats:
        """Builds the table in which a kernel finds the semiring's zero, one, plus and times.

        Each run needs a new table, since the kernel also notes there that an operation failed.
        """
        table, semiring = np.zeros(machine.USERS_FAILED + 1), self.compiled.semiring
        for place, value in ((machine.USERS_ZERO, semiring.zero), (machine.USERS_ONE, semiring.one)):
            table[place : place + machine.MOST_WORDS] = np.resize(self.weights([value]), machine.MOST_WORDS)
        table.view(np.int64)[[machine.USERS_PLUS, machine.USERS_TIMES]] = (
            self.compiled.plus.address,
            self.compiled.times.address,
        )
        return table

"""The built-in semirings, and their names. Viterbi and inside values are natural logarithms."""

import math
import operator
from typing import Any

from deductive._util.plugins import is_plugin, load_plugin
from deductive.errors import OptionError
from deductive.semirings.expectations import ENTROPY
from deductive.semirings.semiring import Semiring

# Weights such as 0.1 and 10 make a cycle of weight one, although their logarithms do not cancel exactly.
ROUNDING = 1e-12


def _log_times(a: float, b: float) -> float:
    return -math.inf if a == -math.inf or b == -math.inf else a + b


def _log_plus(a: float, b: float) -> float:
    low, high = (a, b) if a < b else (b, a)
    return high if math.isinf(low) or math.isinf(high) else high + math.log1p(math.exp(low - high))


def _log(weight: float) -> float:
    return math.log(weight) if weight else -math.inf


def _is_unbounded(value: float) -> bool:
    return value == math.inf


# The log weight of the best proof.
VITERBI = Semiring[float](
    "viterbi",
    -math.inf,
    0.0,
    max,
    _log_times,
    star=lambda w: 0.0 if w <= ROUNDING else math.inf,
    lift=_log,
    lift_log=float,
    idempotent=True,
    selective=True,
    commutative=True,
    close=lambda a, b: math.isclose(a, b, rel_tol=ROUNDING, abs_tol=ROUNDING),
    diverged=_is_unbounded,
)

# The logarithm of the sum of all proofs' weights.
INSIDE = Semiring[float](
    "inside",
    -math.inf,
    0.0,
    _log_plus,
    _log_times,
    star=lambda w: -math.log(-math.expm1(w)) if w < -1e-15 else math.inf,
    lift=_log,
    lift_log=float,
    commutative=True,
    close=lambda a, b: math.isclose(a, b, rel_tol=1e-14, abs_tol=1e-14),
    diverged=_is_unbounded,
)


# Infinity is a float, which a large integer cannot be added to or multiplied by.
def _count_plus(a: float, b: float) -> float:
    return math.inf if math.inf in (a, b) else a + b


def _count_times(a: float, b: float) -> float:
    if not a or not b:
        return 0
    return math.inf if math.inf in (a, b) else a * b


# The number of proofs: an exact integer, or infinity.
COUNT = Semiring[float](
    "count",
    0,
    1,
    _count_plus,
    _count_times,
    star=lambda w: math.inf if w else 1,
    lift=lambda weight: int(weight != 0),
    lift_log=lambda log_weight: int(log_weight > -math.inf),
    commutative=True,
)

# Whether there is a proof.
BOOLEAN = Semiring[bool](
    "boolean",
    False,
    True,
    operator.or_,
    operator.and_,
    star=lambda _: True,
    lift=bool,
    lift_log=lambda log_weight: log_weight > -math.inf,
    idempotent=True,
    selective=True,
    commutative=True,
)

# The semirings for which kernels have an arithmetic of their own.
SEMIRINGS: dict[str, Semiring[Any]] = {"viterbi": VITERBI, "inside": INSIDE, "count": COUNT, "boolean": BOOLEAN}

# The semirings that users can ask for by name.
NAMED = SEMIRINGS | {"entropy": ENTROPY}


def is_builtin(semiring: Semiring[Any]) -> bool:
    """Whether it is viterbi, inside, count or boolean."""
    return semiring in SEMIRINGS.values()


def takes_numbers(semiring: Semiring[Any]) -> bool:
    """Whether the semiring is known to read input weights as plain numbers, whose product is a proof's weight.

    Only then can the same inputs be solved again in another built-in semiring, as for marginals or k-best lists.
    """
    return semiring in NAMED.values()


def shows_best_proof(semiring: Semiring[Any]) -> bool:
    """Whether a best proof is shown with the answer. Under boolean none is, as every proof is a best one."""
    return semiring.selective and semiring is not BOOLEAN


def is_log_probability(semiring: Semiring[Any]) -> bool:
    """Whether the semiring's values are natural logarithms of weights."""
    return semiring in (VITERBI, INSIDE)


def as_semiring(semiring: Semiring[Any] | str) -> Semiring[Any]:
    """Return the semiring that a name stands for.

    Args:
        semiring: "viterbi", "inside", "count", "boolean" or "entropy", or "PATH.py:NAME" for one that a Python file
            defines. A `Semiring` is returned as it is.

    Raises:
        OptionError: if there is no such semiring.
    """
    if isinstance(semiring, Semiring):
        return semiring
    if is_plugin(semiring):
        loaded: Semiring[Any] = load_plugin(semiring, Semiring)
        return loaded
    if semiring not in NAMED:
        raise OptionError(f"unknown semiring {semiring!r}: choose {', '.join(NAMED)} or PATH.py:NAME")
    return NAMED[semiring]

"""The semirings that compile. Viterbi and inside values are natural logarithms."""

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

SEMIRINGS: dict[str, Semiring[Any]] = {"viterbi": VITERBI, "inside": INSIDE, "count": COUNT, "boolean": BOOLEAN}

NAMED = SEMIRINGS | {"entropy": ENTROPY}


def is_builtin(semiring: Semiring[Any]) -> bool:
    return semiring in SEMIRINGS.values()


def takes_numbers(semiring: Semiring[Any]) -> bool:
    """Whether its inputs' weights are known to be plain numbers, whose product is a proof's weight."""
    return semiring in NAMED.values()


def shows_best_proof(semiring: Semiring[Any]) -> bool:
    """Under `boolean` any proof is a best one, so none comes with the answer."""
    return semiring.selective and semiring is not BOOLEAN


def is_log_probability(semiring: Semiring[Any]) -> bool:
    return semiring in (VITERBI, INSIDE)


def as_semiring(semiring: Semiring[Any] | str) -> Semiring[Any]:
    if isinstance(semiring, Semiring):
        return semiring
    if is_plugin(semiring):
        loaded: Semiring[Any] = load_plugin(semiring, Semiring)
        return loaded
    if semiring not in NAMED:
        raise OptionError(f"unknown semiring {semiring!r}: choose {', '.join(NAMED)} or PATH.py:NAME")
    return NAMED[semiring]

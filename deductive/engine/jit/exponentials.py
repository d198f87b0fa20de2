"""A kernel for `exp` over an array, written so that LLVM vectorizes it.

Without AVX-512, NumPy's `exp` takes one float64 at a time.
"""

from typing import Any

import numpy as np

from deductive.engine.jit.compiling import helper, inline
from deductive.engine.jit.header import Schema
from deductive.engine.jit.scalars import bits_of_float, power_of_two

EXPONENTIALS = Schema(
    "exponentials", {"singles": np.float32, "doubles": np.float64, "results": np.float64}, "count is_single", ""
)
SOURCE = """\
from deductive.engine.jit.exponentials import exponentiate
from deductive.engine.jit.header import open_memory


def run(header):
    return exponentiate(open_memory(header, "exponentials", "max64"))
"""
# Adding this leaves a number's nearest integer in the low bits.
_ROUNDER = 1.5 * 2.0**52
# ln 2 in two parts, the first so short that its multiples are exact.
_LOG2_HIGH, _LOG2_LOW = 0.693145751953125, 1.4286068203094173e-06
# A logarithm below this stands for zero.
LOWEST = -700.0


@inline
def _exp(log: float) -> float:
    """Return exp(log) to two units in the last place, as a power of two times a series in the remainder."""
    shifted = log * 1.4426950408889634 + _ROUNDER
    whole = shifted - _ROUNDER
    x = log - whole * _LOG2_HIGH - whole * _LOG2_LOW
    square = x * x
    # Taylor's series, in its even and odd halves, which do not wait for each other.
    even = 1 / 720 + square * (1 / 40320 + square * (1 / 3628800 + square * (1 / 479001600)))
    odd = 1 / 5040 + square * (1 / 362880 + square * (1 / 39916800 + square * (1 / 6227020800)))
    even, odd = 1 / 2 + square * (1 / 24 + square * even), 1 / 6 + square * (1 / 120 + square * odd)
    result: float = (1 + (x + square * (even + x * odd))) * power_of_two(bits_of_float(shifted))
    return result if log > LOWEST else 0.0


@helper
def exponentiate(m: Any) -> bool:
    """Write the exponentials of `m.singles` or `m.doubles` to `m.results`."""
    singles, doubles, results, count = m.singles, m.doubles, m.results, m.count
    if m.is_single:
        for at in range(count):
            results[at] = _exp(np.float64(singles[at]))
    else:
        for at in range(count):
            results[at] = _exp(doubles[at])
    return True

"""Sums of plain products that neither underflow nor overflow unnoticed.

Each level of a store has a power of two of its own. Scaling by it is exact, so a value does not depend
on the rest of its batch. Bounds on each level's true values show whether any product could have been lost.
"""

import math
from typing import Any

from deductive.engine.dense.kernel.memory import LEVEL_ORIGIN, STORE_FIELDS
from deductive.engine.jit.compiling import helper, inline
from deductive.engine.jit.lanes import larger, load, size_of, smallest_live, spread, store, zeros
from deductive.engine.jit.scalars import exponent_of, power_of_two

# The exponent of a level that has no items.
EMPTY = -(1 << 50)
# float64's exponents reach a little further than this, either way.
RANGE = 1000
# A level's largest value is aimed this far above one, so that the upper half of the range is used too.
LIFT = 500
# So far in all may the largest values of a way's operands lie below one, before a partial product could overflow.
SAG = 400


@inline
def bound_scale(m: Any, head: int, step: int, high: int, low: int) -> None:
    """Notes one way into a level, given the sums of its operands' bounds."""
    if high > EMPTY // 2:
        m.level_exponent[head] = max(m.level_exponent[head], high - LIFT // max(1, m.arity - 1))
        m.level_low[head] = min(m.level_low[head], low + m.step_lowest[step])


@inline
def rescaling(exponent: int, high: int) -> float:
    """A way from a level of zeros was not foreseen, so its factor could overflow, and make NaN of the zeros."""
    factor: float = power_of_two(max(-1022, min(1023, exponent)))
    return factor if high > EMPTY // 2 else 0.0


@helper
def measure_level(m: Any, number: int, level: int, start: int) -> None:
    """Finds the bounds of the level whose rows were made from address `start` on."""
    values, own = m.values, m.stores[number * STORE_FIELDS + LEVEL_ORIGIN] + level
    most = zeros(values, 1)
    least = spread(math.inf, most)
    for at in range(start, m.top, size_of(most)):
        most, least = larger(load(values, at, most), most), smallest_live(least, load(values, at, most))
    store(values, m.product_at, most)
    store(values, m.product_at + size_of(most), least)
    high, low = 0.0, math.inf
    for lane in range(size_of(most)):
        high = max(high, values[m.product_at + lane])
        low = min(low, values[m.product_at + size_of(most) + lane])
    exponent = m.level_exponent[own]
    if m.level_low[own] - exponent < -RANGE:
        m.unreliable = 1
    if high > 0:
        # Counting a stored value above one as one makes the bound hold for partial products too.
        m.level_high[own], m.level_low[own] = exponent + exponent_of(high), exponent + min(0, exponent_of(low))
        if not -SAG // m.arity <= exponent_of(high) <= RANGE or exponent_of(low) + m.update_lowest[number] < -RANGE:
            m.unreliable = 1

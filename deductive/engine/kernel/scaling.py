"""Sums of plain products that neither underflow nor overflow unnoticed.

Each level of a store has a power of two of its own. Scaling by it is exact, so a value does not depend
on the rest of its batch. Bounds on each level's true values show whether any product could have been lost.
"""

from typing import Any

from deductive.engine.kernel.compiling import helper, inline
from deductive.engine.kernel.lanes import (
    exponent_of,
    larger,
    load,
    power_of_two,
    size_of,
    smallest_live,
    spread,
    store,
    zeros,
)
from deductive.engine.kernel.memory import LEVEL_ORIGIN, STORE_FIELDS

# The exponent of a level that has no items.
EMPTY = -(1 << 50)
# float64 reaches 2^-1022; the rest of that is room for a stored value above one.
LEAST_EXPONENT = -800
MOST_EXPONENT = 100


@inline
def foresee(m: Any, head: int, step: int, exponent: int, high: int, low: int) -> None:
    """Notes one way into a level, given the sums of its operands' exponents and bounds."""
    if high > EMPTY // 2:
        m.level_exponent[head] = max(m.level_exponent[head], high)
        m.level_low[head] = min(m.level_low[head], low + m.step_lowest[step])
        if low - exponent < LEAST_EXPONENT:
            m.unreliable = 1


@inline
def rescaling(exponent: int) -> float:
    factor: float = power_of_two(max(-1022, min(1023, exponent)))
    return factor


@helper
def measure_level(m: Any, number: int, level: int, start: int) -> None:
    """Finds the bounds of the level whose rows were made from address `start` on."""
    values, own = m.values, m.stores[number * STORE_FIELDS + LEVEL_ORIGIN] + level
    most = zeros(values, 1)
    least = spread(1e300, most)
    for at in range(start, m.top, size_of(most)):
        most, least = larger(load(values, at, most), most), smallest_live(least, load(values, at, most))
    store(values, m.product_at, most)
    store(values, m.product_at + size_of(most), least)
    high, low = 0.0, 1e300
    for lane in range(size_of(most)):
        high = max(high, values[m.product_at + lane])
        low = min(low, values[m.product_at + size_of(most) + lane])
    exponent = m.level_exponent[own]
    if m.level_low[own] - exponent < LEAST_EXPONENT:
        m.unreliable = 1
    if high > 0:
        m.level_high[own], m.level_low[own] = exponent + exponent_of(high), exponent + exponent_of(low)
        if exponent_of(high) > MOST_EXPONENT or exponent_of(low) + m.update_lowest[number] < LEAST_EXPONENT:
            m.unreliable = 1

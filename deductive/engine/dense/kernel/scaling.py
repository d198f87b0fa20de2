"""Scaling for sums of plain probabilities, so that they neither underflow nor overflow unnoticed.

Each level of a store has a power of two of its own, which its stored values lack. Scaling by a power of two is exact,
so a value does not depend on the rest of its batch. `bound_scale` chooses the exponent before the level is filled, and
`measure_level` checks afterwards whether any product could have been lost. If so it sets `unreliable`, and Python runs
the problem again with logarithms.
"""

import math

from deductive.engine.dense.kernel.memory import LEVEL_ORIGIN, STORE_FIELDS, Forward
from deductive.engine.jit.compiling import helper, inline
from deductive.engine.jit.lanes import larger, load, size_of, smallest_live, spread, store, zeros
from deductive.engine.jit.scalars import exponent_of, power_of_two

# The exponent of a level that has no items.
EMPTY = -(1 << 50)
# float64's exponents reach a little further than this, either way.
RANGE = 1000
# A level's largest value is aimed this far above one, so that the upper half of the range is used too.
LIFT = 500
# The largest stored values of a hyperedge's operands may together lie this many powers of two below one. Beyond that,
# the factor that makes up for it could overflow a partial product.
SAG = 400


@inline
def bound_scale(m: Forward, head: int, step: int, high: int, low: int) -> None:
    """Makes the exponent and the lower bound of the level `head` allow for one choice of a step's operand levels.

    `high` and `low` are the sums of those levels' `level_high` and `level_low`.
    """
    if high > EMPTY // 2:
        m.level_exponent[head] = max(m.level_exponent[head], high - LIFT // max(1, m.arity - 1))
        m.level_low[head] = min(m.level_low[head], low + m.step_lowest[step])


@inline
def rescaling(exponent: int, high: int) -> float:
    """Returns 2 ** `exponent`, the factor from a hyperedge's operands' scales to its head's; 0 if a level is empty.

    `high` is the sum of the operands' `level_high`. `bound_scale` ignores hyperedges from empty levels, so their factor
    could overflow, and make NaN of the zeros.
    """
    factor: float = power_of_two(max(-1022, min(1023, exponent)))
    return factor if high > EMPTY // 2 else 0.0


@helper
def measure_level(m: Forward, number: int, level: int, start: int) -> None:
    """Records the bounds of a finished level, whose rows begin at `start`. Sets `unreliable` if they are unsafe."""
    values, index = m.values, m.stores[number * STORE_FIELDS + LEVEL_ORIGIN] + level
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
    exponent = m.level_exponent[index]
    if m.level_low[index] - exponent < -RANGE:
        m.unreliable = 1
    if high > 0:
        # Counting a stored value above one as one makes the bound hold for partial products too.
        m.level_high[index], m.level_low[index] = exponent + exponent_of(high), exponent + min(0, exponent_of(low))
        if not -SAG // m.arity <= exponent_of(high) <= RANGE or exponent_of(low) + m.update_lowest[number] < -RANGE:
            m.unreliable = 1

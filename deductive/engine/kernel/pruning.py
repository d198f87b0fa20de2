"""Prunes all the cells of a level at once, each in its own lane.

A level's candidates are proved into scratch rows. Survivors are copied to the chart, where the closure
goes on with them, and to a twin of it that reading back consults.
"""

from typing import Any

from deductive.engine.kernel.compiling import helper, inline
from deductive.engine.kernel.lanes import (
    at_least_bits,
    chosen_lanes,
    equal_bits,
    larger,
    live_bits,
    load,
    lowest_bit,
    size_of,
    smaller,
    spread,
    store,
    tally,
    zeros,
)
from deductive.engine.kernel.memory import FIRST_ROW, FIRST_SLAB, ROWS, STORE_FIELDS
from deductive.engine.kernel.rows import new_row, row_size, slabs_of

# A row competes; or is exempt from that; or belongs to another relation, which not even a mask applies to.
COMPETES, EXEMPT, FOREIGN = range(3)


@helper
def prune_level(m: Any, number: int, level: int, is_root: bool) -> None:
    values, where, candidates, zero = m.values, m.where, m.candidates, zeros(m.values, 1)
    first_row, rows = m.stores[number * STORE_FIELDS + FIRST_ROW], m.stores[number * STORE_FIELDS + ROWS]
    first_slab, end_slab = slabs_of(m, number, level)
    ranking = m.ranking != 0 and not is_root
    for slab in range(first_slab, end_slab):
        cells, offset, size = m.slab_cells[slab], m.slab_start[slab] * m.batch, row_size(m, slab)
        if m.masked:
            _apply_mask(m, slab, first_row, rows)
        count = 0
        for row in range(first_row, first_row + rows):
            candidates[count] = row
            count += where[cells + row] != 0
        m.work += count * size * 8
        shifts = (slab - m.stores[number * STORE_FIELDS + FIRST_SLAB]) * m.estimate_factors
        if ranking:
            count = _rank(m, slab, count, shifts, first_row)
        for candidate in range(count):
            row = candidates[candidate]
            source, target, twin = where[cells + row] + offset, 0, 0
            where[cells + row] = 0
            for lane in range(0, size, size_of(zero)):
                value = load(values, source + lane, zero)
                kept = live_bits(value)
                if ranking and m.row_role[row] == COMPETES:
                    kept = _select(m, _merit(m, value, row, shifts, lane), kept, lane, size)
                if kept:
                    if target == 0:
                        target = new_row(m, slab, cells + row)
                        twin = new_row(m, slab, cells + row + m.kept_offset)
                    store(values, target + offset + lane, chosen_lanes(value, kept))
                    store(values, twin + offset + lane, chosen_lanes(value, kept))
        if ranking:
            for lane in range(m.slab_lanes[slab]):
                for problem in range(m.batch):
                    m.pruned[problem] += values[m.ranks_at + lane * m.batch + problem]


@inline
def _apply_mask(m: Any, slab: int, first_row: int, rows: int) -> None:
    """The mask arrives in the twin's place, and is cleared once it has served."""
    values, where, zero = m.values, m.where, zeros(m.values, 1)
    cells, offset = m.slab_cells[slab], m.slab_start[slab] * m.batch
    for row in range(first_row, first_row + rows):
        origin, mask = where[cells + row], where[cells + row + m.kept_offset]
        where[cells + row + m.kept_offset] = 0
        if origin != 0 and m.row_role[row] != FOREIGN:
            for lane in range(offset, offset + row_size(m, slab), size_of(zero)):
                allowed = live_bits(load(values, mask + lane, zero)) if mask else 0
                store(values, origin + lane, chosen_lanes(load(values, origin + lane, zero), allowed))


@inline
def _rank(m: Any, slab: int, count: int, shifts: int, first_row: int) -> int:
    """Finds each cell's threshold, and narrows the candidates to those that may reach it.

    From `ranks_at` on there is a row of each cell's count of items, then its best merits in order.
    """
    values, where, candidates, zero = m.values, m.where, m.candidates, zeros(m.values, 1)
    cells, offset, size = m.slab_cells[slab], m.slab_start[slab] * m.batch, row_size(m, slab)
    counts, last = m.ranks_at, m.ranks_at + max(1, m.keep) * size
    ratio = spread(m.ratio, zero)
    for at in range(counts, last + size, size_of(zero)):
        store(values, at, spread(0, zero) if at < counts + size else zero)
    contenders = 0
    for candidate in range(count):
        row = candidates[candidate]
        contends = m.row_role[row]
        if contends == COMPETES:
            if m.estimate_rows[row] == 0:
                _estimate(m, row, row - first_row)
            source, lane = where[cells + row] + offset, 0
            while lane < size:
                value = load(values, source + lane, zero)
                store(values, counts + lane, tally(load(values, counts + lane, zero), value))
                merit = _merit(m, value, row, shifts, lane)
                if at_least_bits(merit, load(values, last + lane, zero) * ratio) & live_bits(value):
                    contends, at = 1, counts + size + lane
                    while at < last + size:
                        ranked = load(values, at, zero)
                        store(values, at, larger(merit, ranked))
                        merit, at = smaller(merit, ranked), at + size
                lane += size_of(zero)
        if contends:
            candidates[contenders] = row
            contenders += 1
        else:
            where[cells + row] = 0
    for lane in range(size):
        tied = 0
        for rank in range(m.keep):
            tied += values[counts + (rank + 1) * size + lane] == values[last + lane]
        m.quota[lane] = tied if m.keep else count
    return contenders


@inline
def _select(m: Any, merit: Any, live: int, lane: int, size: int) -> int:
    """The lanes that survive. Rows come in label order, so ties at the threshold go to the first."""
    values = m.values
    threshold = load(values, m.ranks_at + max(1, m.keep) * size + lane, merit) * spread(m.ratio, merit)
    kept: int = at_least_bits(merit, threshold) & live
    tied, rest = equal_bits(merit, threshold), kept
    while rest:
        bit = lowest_bit(rest)
        rest &= rest - 1
        m.quota[lane + bit] -= tied >> bit & 1
        if tied >> bit & 1 and m.quota[lane + bit] < 0:
            kept ^= 1 << bit
        else:
            values[m.ranks_at + lane + bit] -= 1
    return kept


@inline
def _merit(m: Any, value: Any, row: int, shifts: int, lane: int) -> Any:
    at = m.estimate_rows[row] + lane
    for factor in range(m.estimate_factors):
        value *= load(m.values, at + factor * m.estimate_stride + m.estimate_shift[shifts + factor] * m.batch, value)
    return value


@inline
def _estimate(m: Any, row: int, label: int) -> None:
    """Works out a label's estimate at every position, the first time that the label is a candidate."""
    contexts, context_ids, tables, stride = m.contexts, m.context_ids, m.estimate_tables, m.estimate_stride
    zero = zeros(contexts, 4)
    m.estimate_rows[row] = m.estimate_top
    for factor in range(m.estimate_factors):
        table = (label * m.estimate_factors + factor) * m.context_count
        for lane in range(0, stride, size_of(zero)):
            total = zero
            for context in range(factor * m.live_contexts, (factor + 1) * m.live_contexts):
                weight = spread(tables[table + context_ids[context]], zero)
                total += weight * load(contexts, context * stride + lane, zero)
            store(m.values, m.estimate_top + lane, total)
        m.estimate_top += stride

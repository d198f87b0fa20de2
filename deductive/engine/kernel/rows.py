"""Work on whole rows of the chart: the inner loops of every kernel."""

from typing import Any

from deductive.engine.kernel.compiling import helper, inline
from deductive.engine.kernel.lanes import first_lanes, live_bits, load, ones, size_of, spread, store, zeros
from deductive.engine.kernel.memory import (
    FIRST_ROW,
    FIRST_SLAB,
    LEVEL_SLABS,
    LOWEST_LEVEL,
    ROWS,
    STORE_FIELDS,
)

# A kernel returns to Python after about this many lane operations, so that Ctrl-C is heard.
WORK_PER_CALL = 200_000_000


@inline
def slabs_of(m: Any, number: int, level: int) -> tuple[int, int]:
    """Where the slabs of a store's level begin and end."""
    at = number * STORE_FIELDS
    first = m.stores[at + FIRST_SLAB] + (level - m.stores[at + LOWEST_LEVEL]) * m.stores[at + LEVEL_SLABS]
    return first, first + m.stores[at + LEVEL_SLABS]


@inline
def row_size(m: Any, slab: int) -> int:
    width = size_of(zeros(m.values, 1))
    size: int = (m.slab_lanes[slab] * m.batch + width - 1) & -width
    return size


@inline
def new_row(m: Any, slab: int, cell: int) -> int:
    """Rows are made on first use, so the chart is as compact as it is sparse."""
    values, at = m.values, m.top
    zero, end = zeros(values, 1), at + row_size(m, slab)
    origin: int = at - m.slab_start[slab] * m.batch
    m.where[cell], m.top = origin, end
    while at < end:
        store(values, at, zero)
        at += size_of(zero)
    return origin


@helper
def place_facts(m: Any) -> None:
    values, zero = m.values, zeros(m.values, 1)
    for fact in range(m.facts):
        slab, row = m.fact_slab[fact], m.fact_row[fact]
        is_mask = fact >= m.first_mask
        cell = m.slab_cells[slab] + row + is_mask * m.kept_offset
        origin = m.where[cell]
        if origin == 0:
            origin = new_row(m, slab, cell)
            if not is_mask:
                level = m.slab_coordinates[slab * m.coordinates]
                m.first_level[row] = min(m.first_level[row], level)
                m.last_level[row] = max(m.last_level[row], level)
        at = origin + m.fact_place[fact]
        if values[at] == m.zero:
            values[at] = m.fact_value[fact]
            m.exact_facts[at - m.rows_at] = m.fact_log[fact]
        else:
            store(values, at, load(values, at, zero) + first_lanes(spread(m.fact_value[fact], zero), 1))
            m.exact_facts[at - m.rows_at] = max(m.exact_facts[at - m.rows_at], m.fact_log[fact])


@inline
def _sum_tile(m: Any, total: Any, ways: int, arity: int, lane: int, count: int) -> int:
    values, addresses, factors = m.values, m.addresses, m.factors
    for way in range(ways):
        term = load(values, addresses[way * arity] + lane, total) if arity else ones(total)
        if m.scaled:
            term *= spread(factors[way], total)
        for operand in range(1, arity):
            term *= load(values, addresses[way * arity + operand] + lane, total)
        total += term
    total = first_lanes(total, count - lane)
    store(values, m.product_at + lane, total)
    live: int = live_bits(total)
    return live


@inline
def sum_products(m: Any, ways: int, arity: int, count: int) -> bool:
    """Sums the products of the rows in `addresses` into the product row. False if that is all zero."""
    values = m.values
    width, lane, live = size_of(zeros(values, 1)), 0, 0
    m.work += (ways + 1) * (count + 64)
    # Four sums at once hide the latency of each.
    while count - lane > 2 * width:
        live |= _sum_tile(m, zeros(values, 4), ways, arity, lane, count)
        lane += 4 * width
    if count - lane > width:
        live |= _sum_tile(m, zeros(values, 2), ways, arity, lane, count)
    elif count > lane:
        live |= _sum_tile(m, zeros(values, 1), ways, arity, lane, count)
    return live != 0


@inline
def _add_row(values: Any, target: int, source: int, weight: Any, count: int) -> None:
    lane = 0
    while lane < count:
        added = weight * load(values, source + lane, weight)
        store(values, target + lane, load(values, target + lane, weight) + added)
        lane += size_of(weight)


@inline
def apply_rules(m: Any, group: int, slab: int, offset: int, count: int) -> None:
    """Adds the product row, times each weight of the group, to that entry's head."""
    values, where, heads, weights = m.values, m.where, m.entry_head, m.entry_weight
    cells, product = m.slab_cells[slab], m.product_at
    for entry in range(m.group_entries[group], m.group_entries[group + 1]):
        origin = where[cells + heads[entry]]
        if origin == 0:
            origin = new_row(m, slab, cells + heads[entry])
        _add_row(values, origin + offset, product, spread(weights[entry], zeros(values, 1)), count)


@helper
def finish_level(m: Any, number: int, level: int) -> None:
    """Applies the closure of the rules that stay within a cell, and notes which rows are live."""
    values, where, first_level, last_level = m.values, m.where, m.first_level, m.last_level
    first_row, rows = m.stores[number * STORE_FIELDS + FIRST_ROW], m.stores[number * STORE_FIELDS + ROWS]
    first_slab, end_slab = slabs_of(m, number, level)
    for slab in range(first_slab, end_slab):
        cells, offset, size = m.slab_cells[slab], m.slab_start[slab] * m.batch, row_size(m, slab)
        m.work += 8 * rows + size * (m.store_updates[number + 1] - m.store_updates[number])
        for update in range(m.store_updates[number], m.store_updates[number + 1]):
            source = where[cells + m.update_source[update]]
            if source == 0:
                continue
            weight = spread(m.update_weight[update], zeros(values, 1))
            target = where[cells + m.update_target[update]]
            if target == 0:
                target = new_row(m, slab, cells + m.update_target[update])
            if target == source:
                for at in range(target + offset, target + offset + size, size_of(weight)):
                    store(values, at, weight * load(values, at, weight))
            else:
                _add_row(values, target + offset, source + offset, weight, size)
        for row in range(first_row, first_row + rows):
            live = where[cells + row] != 0
            first_level[row] = min(first_level[row], level if live else first_level[row])
            last_level[row] = max(last_level[row], level if live else last_level[row])

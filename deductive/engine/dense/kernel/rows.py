"""Work on whole rows of the chart: the inner loops of every kernel."""

from typing import Any

from deductive.engine.dense.kernel.memory import FIRST_ROW, FIRST_SLAB, LEVEL_SLABS, LOWEST_LEVEL, ROWS, STORE_FIELDS
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.lanes import (
    first_lanes,
    lanes_between,
    live_bits,
    load,
    ones,
    size_of,
    spread,
    store,
    stored_value,
    zeros,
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
    size: int = (m.slab_lanes[slab] * m.batch + m.width - 1) & -m.width
    return size


@inline
def row_at(m: Any, slab: int, cell: int) -> int:
    """A row's address. Rows are made on first use, so the chart is as compact as it is sparse."""
    address: int = m.where[cell]
    if address == 0:
        values, address = m.values, m.top
        m.where[cell], m.top = address, address + row_size(m, slab)
        for at in range(address, m.top, m.width):
            keep_rolled()
            store(values, at, zeros(values, 1))
    return address


@inline
def _product(m: Any, addresses: Any, factors: Any, like: Any, hyperedge: int, arity: int, lane: int) -> Any:
    values = m.values
    term = load(values, addresses[hyperedge * arity] + lane, like) if arity else ones(like)
    if m.scaled:
        term *= spread(factors[hyperedge], like)
    for operand in range(1, arity):
        term *= load(values, addresses[hyperedge * arity + operand] + lane, like)
    return term


@helper
def sum_ragged(m: Any, hyperedges: int, arity: int, count: int) -> bool:
    """As `sum_products`, where each way has only some of the lanes."""
    live, limits, zero = 0, m.hyperedge_lanes, zeros(m.values, 2)
    m.work += (hyperedges + 1) * (count + 64)
    for lane in range(0, count, size_of(zero)):
        keep_rolled()
        total = zero
        for hyperedge in range(hyperedges):
            keep_rolled()
            first, end = limits[2 * hyperedge] - lane, limits[2 * hyperedge + 1] - lane
            if first < size_of(zero) and end > 0:
                total += lanes_between(_product(m, m.addresses, m.factors, zero, hyperedge, arity, lane), first, end)
        store(m.values, m.product_at + lane, total)
        live |= live_bits(total)
    return live != 0


@inline
def _sum_tile(m: Any, total: Any, hyperedges: int, arity: int, lane: int, count: int) -> int:
    values, addresses, factors = m.values, m.addresses, m.factors
    for hyperedge in range(hyperedges):
        keep_rolled()
        total += _product(m, addresses, factors, total, hyperedge, arity, lane)
    total = first_lanes(total, count - lane)
    store(values, m.product_at + lane, total)
    live: int = live_bits(total)
    return live


@inline
def sum_products(m: Any, hyperedges: int, arity: int, count: int) -> bool:
    """Sums the products of the rows in `addresses` into the product row. False if that is all zero."""
    values, lane, live = m.values, 0, 0
    m.work += (hyperedges + 1) * (count + 64)
    # Four sums at once share the addresses, and hide each other's latency.
    while count - lane > 2 * m.width:
        live |= _sum_tile(m, zeros(values, 4), hyperedges, arity, lane, count)
        lane += 4 * m.width
    if count - lane > m.width:
        live |= _sum_tile(m, zeros(values, 2), hyperedges, arity, lane, count)
    elif count > lane:
        live |= _sum_tile(m, zeros(values, 1), hyperedges, arity, lane, count)
    return live != 0


@inline
def add_row(values: Any, target: int, before: int, source: int, weight: Any, count: int) -> None:
    """`target = before + weight * source`, in whole vectors."""
    lane = 0
    while lane < count:
        keep_rolled()
        store(values, target + lane, load(values, before + lane, weight) + weight * load(values, source + lane, weight))
        lane += size_of(weight)


@inline
def is_needed(m: Any, group: int, cells: int) -> bool:
    """Whether the filter of any of the group's entries is live in the slab that has these cells."""
    for entry in range(m.group_entries[group], m.group_entries[group + 1]):
        keep_rolled()
        if m.where[cells + m.entry_filter[entry]]:
            return True
    return False


@inline
def apply_rules(m: Any, group: int, slab: int, offset: int, count: int) -> None:
    """Adds the product row, times each weight of the group, to that entry's head."""
    values, where, heads, weights = m.values, m.where, m.entry_head, m.entry_weight
    cells, product, size = m.slab_cells[slab], m.product_at, row_size(m, slab)
    first, end = m.group_entries[group], m.group_entries[group + 1]
    if offset != 0 or count + m.width <= size:
        for entry in range(first, end):
            target = row_at(m, slab, cells + heads[entry]) + offset
            add_row(values, target, target, product, stored_value(weights, entry, zeros(values, 1)), count)
        return
    # A whole row is written, so a new one needs no clearing: its address, 0, reads as the row of zeros.
    top = m.top
    for entry in range(first, end):
        before = where[cells + heads[entry]]
        is_new = -(before == 0)
        target = where[cells + heads[entry]] = before | top & is_new
        top += size & is_new
        add_row(values, target, before, product, stored_value(weights, entry, zeros(values, 1)), count)
    m.top = top


@helper
def begin_level(m: Any, number: int, level: int) -> None:
    """Empties the level's rows. Doing that only now leaves their addresses in the cache."""
    first_slab, end_slab = slabs_of(m, number, level)
    where, first = m.where, m.slab_cells[first_slab] + m.stores[number * STORE_FIELDS + FIRST_ROW]
    for cell in range(first, first + (end_slab - first_slab) * m.stores[number * STORE_FIELDS + ROWS]):
        where[cell] = 0


@helper
def finish_level(m: Any, number: int, level: int) -> None:
    """Applies the closure of the rules that stay within a cell, and notes which rows are live."""
    values, where, first_level, last_level = m.values, m.where, m.first_level, m.last_level
    first_row, rows = m.stores[number * STORE_FIELDS + FIRST_ROW], m.stores[number * STORE_FIELDS + ROWS]
    first_slab, end_slab = slabs_of(m, number, level)
    for slab in range(first_slab, end_slab):
        cells, size = m.slab_cells[slab], row_size(m, slab)
        m.work += 8 * rows + size * (m.store_updates[number + 1] - m.store_updates[number])
        for update in range(m.store_updates[number], m.store_updates[number + 1]):
            source = where[cells + m.update_source[update]]
            if source == 0:
                continue
            weight = stored_value(m.update_weight, update, zeros(values, 1))
            target = row_at(m, slab, cells + m.update_target[update])
            add_row(values, target, 0 if target == source else target, source, weight, size)
        for row in range(first_row, first_row + rows):
            live = where[cells + row] != 0
            first_level[row] = min(first_level[row], level if live else first_level[row])
            last_level[row] = max(last_level[row], level if live else last_level[row])

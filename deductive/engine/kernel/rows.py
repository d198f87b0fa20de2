"""Work on whole rows of the chart: the inner loops of every kernel.

A row's word in `where` has its address in the low half. The high half has a bit for each of its vectors that
may be live, the sign bit standing for all from there on. Most labels are live at few positions, so these
bits save most of the loads.
"""

from typing import Any

from deductive.engine.kernel.compiling import helper, inline, keep_rolled
from deductive.engine.kernel.lanes import (
    count_bits,
    first_lanes,
    live_vectors,
    load,
    lowest_bit,
    ones,
    spread,
    store,
    zeros,
)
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
ADDRESS = 0xFFFFFFFF
TRACKED_VECTORS = 31
ALL_VECTORS = -1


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
def live_from(m: Any, word: int, offset: int) -> int:
    """A bit for each vector that may be live, when a row is read from `offset` on."""
    first, last = offset >> m.width_log, (offset + m.width - 1) >> m.width_log
    bits: int = word >> min(32 + first, 63) | word >> min(32 + last, 63)
    return bits


@inline
def live_in_row(m: Any, word: int, size: int) -> int:
    """The vectors of a whole row that may be live. A write from an offset can set a bit past the last."""
    vectors: int = size >> m.width_log
    return word >> 32 & (1 << vectors) - 1 if vectors <= TRACKED_VECTORS else ALL_VECTORS


@inline
def live_into(m: Any, vectors: int, offset: int) -> int:
    """The bits of a row's word for these vectors, when they are written from `offset` on."""
    first, last = offset >> m.width_log, (offset + m.width - 1) >> m.width_log
    moved = vectors << min(first, TRACKED_VECTORS) | vectors << min(last, TRACKED_VECTORS)
    bits: int = (moved | (moved >> TRACKED_VECTORS != 0) << TRACKED_VECTORS) << 32
    return bits


@inline
def row_at(m: Any, slab: int, cell: int, live: int) -> int:
    """A row's address, for writing to its `live` vectors. Rows are made on first use, so the chart is compact."""
    word: int = m.where[cell]
    if word == 0:
        values, word = m.values, m.top
        at, m.top = word, word + row_size(m, slab)
        end = m.top
        while at < end:
            keep_rolled()
            store(values, at, zeros(values, 1))
            at += m.width
    m.where[cell] = word | live
    return word & ADDRESS


@helper
def place_facts(m: Any) -> None:
    values, zero = m.values, zeros(m.values, 1)
    for fact in range(m.facts):
        slab, row, offset = m.fact_slab[fact], m.fact_row[fact], m.fact_offset[fact]
        is_mask = fact >= m.first_mask
        cell = m.slab_cells[slab] + row + is_mask * m.kept_offset
        at = row_at(m, slab, cell, live_into(m, 1, offset & -m.width)) + offset
        if not is_mask:
            level = m.slab_coordinates[slab * m.coordinates]
            m.first_level[row], m.last_level[row] = (
                min(m.first_level[row], level),
                max(m.last_level[row], level),
            )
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
        keep_rolled()
        term = load(values, addresses[way * arity] + lane, total) if arity else ones(total)
        if m.scaled:
            term *= spread(factors[way], total)
        for operand in range(1, arity):
            term *= load(values, addresses[way * arity + operand] + lane, total)
        total += term
    total = first_lanes(total, count - lane)
    store(values, m.product_at + lane, total)
    live: int = live_vectors(total) << min(lane >> m.width_log, TRACKED_VECTORS)
    return live


@inline
def sum_products(m: Any, ways: int, arity: int, count: int, possible: int) -> int:
    """Sums the products of the rows in `addresses` into the product row, and returns its live vectors."""
    values, vectors, live = m.values, (count + m.width - 1) >> m.width_log, 0
    m.work += (ways + 1) * (count + 64)
    is_tracked = vectors <= TRACKED_VECTORS
    possible &= (1 << min(vectors, TRACKED_VECTORS)) - 1
    if is_tracked and 3 * count_bits(possible) <= 2 * vectors + 1:
        while possible:
            live |= _sum_tile(m, zeros(values, 1), ways, arity, lowest_bit(possible) * m.width, count)
            possible &= possible - 1
        return live
    # Four sums at once share the addresses, and hide each other's latency.
    lane = 0
    while count - lane > 2 * m.width:
        live |= _sum_tile(m, zeros(values, 4), ways, arity, lane, count)
        lane += 4 * m.width
    if count > lane:
        live |= _sum_tile(m, zeros(values, 2), ways, arity, lane, count)
    return live if is_tracked or live == 0 else ALL_VECTORS


@inline
def add_row(m: Any, values: Any, target: int, source: int, weight: Any, count: int, live: int) -> None:
    if live < 0:
        for lane in range(0, count, m.width):
            keep_rolled()
            store(
                values,
                target + lane,
                load(values, target + lane, weight) + weight * load(values, source + lane, weight),
            )
    while live > 0:
        lane = lowest_bit(live) * m.width
        store(
            values,
            target + lane,
            load(values, target + lane, weight) + weight * load(values, source + lane, weight),
        )
        live &= live - 1


@inline
def apply_rules(m: Any, group: int, slab: int, offset: int, count: int, live: int) -> None:
    """Adds the product row, times each weight of the group, to that entry's head."""
    values, heads, weights = m.values, m.entry_head, m.entry_weight
    cells, product, written = m.slab_cells[slab], m.product_at, live_into(m, live, offset)
    for entry in range(m.group_entries[group], m.group_entries[group + 1]):
        target = row_at(m, slab, cells + heads[entry], written) + offset
        add_row(m, values, target, product, spread(weights[entry], zeros(values, 1)), count, live)


@helper
def begin_level(m: Any, number: int, level: int) -> None:
    """Empties the level's rows. Doing that only now leaves their words in the cache."""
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
            word = where[cells + m.update_source[update]]
            if word == 0:
                continue
            weight = spread(m.update_weight[update], zeros(values, 1))
            target = row_at(m, slab, cells + m.update_target[update], word & ~ADDRESS)
            if target == word & ADDRESS:
                for at in range(target, target + size, m.width):
                    keep_rolled()
                    store(values, at, weight * load(values, at, weight))
            else:
                add_row(m, values, target, word & ADDRESS, weight, size, live_in_row(m, word, size))
        for row in range(first_row, first_row + rows):
            live = where[cells + row] != 0
            first_level[row] = min(first_level[row], level if live else first_level[row])
            last_level[row] = max(last_level[row], level if live else last_level[row])

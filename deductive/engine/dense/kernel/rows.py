"""Operations on whole rows of the chart: the inner loops of the forward pass.

For a rule such as `A[i, k] += B[i, j] * C[j, k] * weight[A, B, C]`, the generated kernel takes one group (B, C) at a
time, and writes the operands' addresses at each split point j into `addresses`. `sum_products` sums B * C over the
split points into the product row, for all lanes i at once. `apply_rules` adds that row, weighted, to each head A.
"""

from typing import Any

from deductive.engine.dense.kernel.memory import (
    FIRST_ROW,
    FIRST_SLAB,
    LEVEL_SLABS,
    LOWEST_LEVEL,
    ROWS,
    STORE_FIELDS,
    Chart,
    Forward,
    Sweep,
)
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
def slabs_of(m: Chart, number: int, level: int) -> tuple[int, int]:
    """Returns the first slab of a level of store `number`, and the one after its last."""
    at = number * STORE_FIELDS
    first = m.stores[at + FIRST_SLAB] + (level - m.stores[at + LOWEST_LEVEL]) * m.stores[at + LEVEL_SLABS]
    return first, first + m.stores[at + LEVEL_SLABS]


@inline
def row_size(m: Chart, slab: int) -> int:
    """Returns how many numbers a row of the slab takes, rounded up to whole vectors."""
    return (m.slab_lanes[slab] * m.batch + m.width - 1) & -m.width


@inline
def row_at(m: Forward, slab: int, cell: int) -> int:
    """Returns the address of the row at `where[cell]`, making a row of zeros if there is none.

    Rows are made on first use, so a label that has no items in a slab takes no room there.
    """
    address = m.where[cell]
    if address == 0:
        values, address = m.values, m.top
        m.where[cell], m.top = address, address + row_size(m, slab)
        for at in range(address, m.top, m.width):
            keep_rolled()
            store(values, at, zeros(values, 1))
    return address


@inline
def _product(m: Sweep, addresses: Any, factors: Any, like: Any, hyperedge: int, arity: int, lane: int) -> Any:
    """Returns the product of one hyperedge's operands, in as many lanes as `like` has, from `lane` on."""
    values = m.values
    term = load(values, addresses[hyperedge * arity] + lane, like) if arity else ones(like)
    if m.scaled:
        term *= spread(factors[hyperedge], like)
    for operand in range(1, arity):
        term *= load(values, addresses[hyperedge * arity + operand] + lane, like)
    return term


@helper
def sum_ragged(m: Sweep, hyperedges: int, arity: int, count: int) -> bool:
    """Does as `sum_products`, where each hyperedge has only the lanes that `hyperedge_lanes` gives."""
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
def _sum_tile(m: Sweep, total: Any, hyperedges: int, arity: int, lane: int, count: int) -> int:
    """Does `sum_products` for as many lanes as `total` has. Returns a bit for each lane that is not zero."""
    values, addresses, factors = m.values, m.addresses, m.factors
    for hyperedge in range(hyperedges):
        keep_rolled()
        total += _product(m, addresses, factors, total, hyperedge, arity, lane)
    total = first_lanes(total, count - lane)
    store(values, m.product_at + lane, total)
    live: int = live_bits(total)
    return live


@inline
def sum_products(m: Sweep, hyperedges: int, arity: int, count: int) -> bool:
    """Sums the products of the hyperedges' operands in `addresses` into `count` lanes of the product row.

    Returns False if all those sums are zero.
    """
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
    """Sets the row at `target` to the row at `before` plus `weight` times the row at `source`.

    It does `count` lanes, rounded up to whole vectors. With `before` 0, the row of zeros, it overwrites the target.
    """
    lane = 0
    while lane < count:
        keep_rolled()
        store(values, target + lane, load(values, before + lane, weight) + weight * load(values, source + lane, weight))
        lane += size_of(weight)


@inline
def is_needed(m: Forward, group: int, cells: int) -> bool:
    """Whether any entry of the group has items in its filter's row, in the slab that has these `cells`."""
    for entry in range(m.group_entries[group], m.group_entries[group + 1]):
        keep_rolled()
        if m.where[cells + m.entry_filter[entry]]:
            return True
    return False


@inline
def apply_rules(m: Forward, group: int, slab: int, offset: int, count: int) -> None:
    """Adds `count` lanes of the product row, times each entry's weight, at `offset` in that entry's head row."""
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
        # All ones or all zeros, so that making a row takes no branch.
        is_new = -(before == 0)
        target = where[cells + heads[entry]] = before | top & is_new
        top += size & is_new
        add_row(values, target, before, product, stored_value(weights, entry, zeros(values, 1)), count)
    m.top = top


@helper
def begin_level(m: Forward, number: int, level: int) -> None:
    """Marks the rows of a level of store `number` as empty. Doing so only now leaves that part of `where` cached."""
    first_slab, end_slab = slabs_of(m, number, level)
    where, first = m.where, m.slab_cells[first_slab] + m.stores[number * STORE_FIELDS + FIRST_ROW]
    for cell in range(first, first + (end_slab - first_slab) * m.stores[number * STORE_FIELDS + ROWS]):
        where[cell] = 0


@helper
def finish_level(m: Forward, number: int, level: int) -> None:
    """Applies the closure of the rules that stay within a cell, and records which rows have items at this level."""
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

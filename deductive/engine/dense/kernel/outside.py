"""The backward pass of a sum: `outside` has the derivative of the log total by each number in `values`.

So a value times its derivative is an expected count, whatever its level's scale is. Siblings are multiplied, and
nothing is divided.
"""

from typing import Any

from deductive.engine.dense.kernel.axioms import ABSENT, ADDRESS, ENTRY, NOTE_FIELDS, USE, WEIGHT
from deductive.engine.dense.kernel.memory import FIRST_ROW, FIRST_SLAB, LEVEL_SLABS, ROWS, STORE_FIELDS
from deductive.engine.dense.kernel.rows import add_row, row_size, slabs_of
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.lanes import (
    add_one,
    chosen_lanes,
    first_lanes,
    lanes_between,
    live_bits,
    load,
    size_of,
    spread,
    store,
    stored_value,
    zeros,
)


@helper
def reverse_closure(m: Any, number: int, level: int) -> None:
    """Takes a level's updates backwards, which leaves each item's whole outside value."""
    outside, where, zero = m.outside, m.where, zeros(m.values, 1)
    first_slab, end_slab = slabs_of(m, number, level)
    for slab in range(first_slab, end_slab):
        cells, size = m.slab_cells[slab], row_size(m, slab)
        for update in range(m.store_updates[number + 1] - 1, m.store_updates[number] - 1, -1):
            source, target = where[cells + m.update_source[update]], where[cells + m.update_target[update]]
            if source and target:
                weight = stored_value(m.update_weight, update, zero)
                add_row(outside, source, 0 if target == source else source, target, weight, size)


@helper
def settle_level(m: Any, number: int, level: int, twins: int) -> None:
    """Clears the lanes that have no item, and notes in `entering` the rows that have anything to pass down.

    Only what survived pruning passes anything down, so with `twins` those are the twins' rows.
    """
    values, outside, where, zero = m.values, m.outside, m.where, zeros(m.values, 1)
    first_row, rows = m.stores[number * STORE_FIELDS + FIRST_ROW], m.stores[number * STORE_FIELDS + ROWS]
    first_slab, end_slab = slabs_of(m, number, level)
    for slab in range(first_slab, end_slab):
        size = row_size(m, slab)
        m.work += rows * (size + 8)
        for cell in range(m.slab_cells[slab] + first_row, m.slab_cells[slab] + first_row + rows):
            at, twin, live, needed = where[cell], where[cell + twins], 0, 0
            for lane in range(0, size if at else 0, m.width):
                keep_rolled()
                own = chosen_lanes(load(outside, at + lane, zero), live_bits(load(values, at + lane, zero)))
                store(outside, at + lane, own)
                needed |= live_bits(own)
                if twins:
                    own = chosen_lanes(own, live_bits(load(values, twin + lane, zero)))
                    store(outside, twin + lane, own)
                live |= live_bits(own)
            m.entering[cell], m.needed[cell] = twin if live else 0, min(needed, 1)


@inline
def _pull_tile(m: Any, total: Any, group: int, cells: int, offset: int, lane: int, count: int) -> int:
    outside, entering, heads, weights = m.outside, m.entering, m.entry_head, m.entry_weight
    for entry in range(m.group_entries[group], m.group_entries[group + 1]):
        keep_rolled()
        total += stored_value(weights, entry, total) * load(
            outside, entering[cells + heads[entry]] + offset + lane, total
        )
    total = first_lanes(total, count - lane)
    store(outside, m.product_at + lane, total)
    live: int = live_bits(total)
    return live


@inline
def passes_down(m: Any, group: int, cells: int) -> bool:
    needed = 0
    for entry in range(m.group_entries[group], m.group_entries[group + 1]):
        keep_rolled()
        needed |= m.entering[cells + m.entry_head[entry]]
    return needed != 0


@inline
def pull(m: Any, group: int, cells: int, offset: int, count: int) -> bool:
    """Sums the weighted outside values of a group's heads into the product row. False if that is all zero."""
    live = 0
    for lane in range(0, count, 4 * m.width):
        keep_rolled()
        live |= _pull_tile(m, zeros(m.values, 4), group, cells, offset, lane, count)
    return live != 0


@inline
def _pass_tile(
    m: Any, like: Any, hyperedges: int, arity: int, lane: int, count: int, ragged: bool, is_last: bool
) -> None:
    """The factor goes with a sibling first, as in the forward pass, which keeps the product in range."""
    values, outside, addresses, factors, limits = m.values, m.outside, m.addresses, m.factors, m.hyperedge_lanes
    above = load(outside, m.product_at + lane, like)
    for hyperedge in range(hyperedges if live_bits(above) else 0):
        keep_rolled()
        first, end = (limits[2 * hyperedge] - lane, limits[2 * hyperedge + 1] - lane) if ragged else (0, count - lane)
        if ragged and (first >= size_of(like) or end <= 0):
            continue
        for operand in range(arity):
            share, at = (
                spread(factors[hyperedge] if m.scaled else 0.0, like),
                addresses[hyperedge * arity + operand] + lane,
            )
            for other in range(arity):
                if other != operand:
                    share *= load(values, addresses[hyperedge * arity + other] + lane, like)
            share *= above
            if ragged or is_last:
                share = lanes_between(share, first, end) if ragged else first_lanes(share, end)
            store(outside, at, load(outside, at, like) + share)


@inline
def pass_down(m: Any, hyperedges: int, arity: int, count: int, ragged: bool) -> None:
    """Adds to each operand in `addresses` the product row times its siblings."""
    lane, wide, narrow = 0, zeros(m.values, 4), zeros(m.values, 1)
    m.work += 2 * (hyperedges + 1) * (count + 64)
    while count - lane >= size_of(wide):
        keep_rolled()
        _pass_tile(m, wide, hyperedges, arity, lane, count, ragged, False)
        lane += size_of(wide)
    while lane < count:
        keep_rolled()
        _pass_tile(m, narrow, hyperedges, arity, lane, count, ragged, True)
        lane += size_of(narrow)


@helper
def count_entries(m: Any, group: int, heads: Any, cells: int, offset: int, source: int, count: int) -> None:
    """Adds to a vector for each entry how often it is applied to the row at `source`, in all the problems."""
    values, outside, counts, zero = m.values, m.outside, m.entry_counts, zeros(m.values, 1)
    for entry in range(m.group_entries[group], m.group_entries[group + 1]):
        at, total = heads[cells + m.entry_head[entry]], zero
        if at:
            for lane in range(0, count, m.width):
                keep_rolled()
                total += first_lanes(
                    load(outside, at + offset + lane, zero) * load(values, source + lane, zero), count - lane
                )
            total = load(counts, entry * m.width, zero) + stored_value(m.entry_weight, entry, zero) * total
            store(counts, entry * m.width, total)


@helper
def count_cyclic(m: Any, step: int, number: int, level: int) -> None:
    first_slab, end_slab = slabs_of(m, number, level)
    for slab in range(first_slab, end_slab if m.counting else 0):
        cells = m.slab_cells[slab]
        for group in range(m.step_groups[step], m.step_groups[step + 1]):
            source = m.where[cells + m.group_rows[group * m.arity]]
            if source:
                count_entries(m, group, m.where, cells, 0, source, row_size(m, slab))


@helper
def count_facts(m: Any) -> None:
    """Shares out each axiom's count among the facts and table entries that were placed there."""
    notes, zero = m.notes, zeros(m.values, 1)
    for note in range(0, m.note_count * NOTE_FIELDS, NOTE_FIELDS):
        count = stored_value(m.table_values, notes[note + ENTRY], zero)
        if notes[note + WEIGHT] != ABSENT:
            count *= stored_value(m.fact_values, notes[note + WEIGHT], zero)
        count *= stored_value(m.outside, notes[note + ADDRESS], zero)
        add_one(m.fact_counts, notes[note + USE], count)
        if m.counting:
            add_one(m.table_counts, notes[note + ENTRY], count)


@helper
def list_counts(m: Any) -> None:
    """Lists the slab, row, lane and count of each item that the problem at hand needs, in the store `wanted`."""
    values, outside, places, counts = m.values, m.outside, m.found_places, m.found_scores
    own, batch, found = m.wanted * STORE_FIELDS, m.batch, 0
    first_row, first_slab = m.stores[own + FIRST_ROW], m.stores[own + FIRST_SLAB]
    for slab in range(first_slab, first_slab + m.stores[own + LEVEL_SLABS] * m.wanted_levels):
        cells, start, lanes = m.slab_cells[slab], m.slab_start[slab], m.slab_lanes[slab]
        for row in range(first_row, first_row + m.stores[own + ROWS]):
            at = m.where[cells + row]
            for lane in range(lanes if m.needed[cells + row] else 0):
                keep_rolled()
                inside, above = values[at + lane * batch + m.problem], outside[at + lane * batch + m.problem]
                places[3 * found], places[3 * found + 1], places[3 * found + 2] = slab, row, start + lane
                counts[found] = inside * above if m.scaled else inside + above
                found += above != m.zero
    m.found_count = found

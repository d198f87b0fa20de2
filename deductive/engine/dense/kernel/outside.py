"""The backward pass over a chart of sums, which finds outside values and expected counts.

`outside` gets the derivative of the log total by each number in `values`. So a value times its derivative is the item's
expected count, whatever the scale of its level. An operand's share is found by multiplying its siblings, never by
dividing.

The generated kernel goes down the levels. At each it calls `reverse_closure` and `settle_level`, and then, for each
group of each step, `pull` and `pass_down`: the mirror images of `apply_rules` and `sum_products` in rows.py.
"""

from typing import Any

from deductive.engine.dense.kernel.axioms import ABSENT, ADDRESS, ENTRY, NOTE_FIELDS, USE, WEIGHT
from deductive.engine.dense.kernel.memory import FIRST_ROW, FIRST_SLAB, LEVEL_SLABS, ROWS, STORE_FIELDS, Backward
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
def reverse_closure(m: Backward, number: int, level: int) -> None:
    """Runs the closure of store `number` backwards at a level, which completes the outside values of its items."""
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
def settle_level(m: Backward, number: int, level: int, twins: int) -> None:
    """Zeroes a level's outside values where there is no item, and fills `entering` and `needed` for its rows.

    `twins` is `kept_offset` if the store was pruned, and otherwise 0. Only the survivors of pruning pass anything down,
    so their outside values are copied to the twin rows, and `entering` points there.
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
                derivative = chosen_lanes(load(outside, at + lane, zero), live_bits(load(values, at + lane, zero)))
                store(outside, at + lane, derivative)
                needed |= live_bits(derivative)
                if twins:
                    derivative = chosen_lanes(derivative, live_bits(load(values, twin + lane, zero)))
                    store(outside, twin + lane, derivative)
                live |= live_bits(derivative)
            m.entering[cell], m.needed[cell] = twin if live else 0, min(needed, 1)


@inline
def _pull_tile(m: Backward, total: Any, group: int, cells: int, offset: int, lane: int, count: int) -> int:
    """Does `pull` for as many lanes as `total` has, from `lane` on. Returns a bit for each lane that is not zero."""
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
def passes_down(m: Backward, group: int, cells: int) -> bool:
    """Whether any head of the group has outside values to pass down, in the slab that has these `cells`."""
    needed = 0
    for entry in range(m.group_entries[group], m.group_entries[group + 1]):
        keep_rolled()
        needed |= m.entering[cells + m.entry_head[entry]]
    return needed != 0


@inline
def pull(m: Backward, group: int, cells: int, offset: int, count: int) -> bool:
    """Sums the outside values of a group's heads, times their weights, into the product row. False if all are zero."""
    live = 0
    for lane in range(0, count, 4 * m.width):
        keep_rolled()
        live |= _pull_tile(m, zeros(m.values, 4), group, cells, offset, lane, count)
    return live != 0


@inline
def _pass_tile(
    m: Backward, like: Any, hyperedges: int, arity: int, lane: int, count: int, ragged: bool, is_last: bool
) -> None:
    """Does `pass_down` for as many lanes as `like` has, from `lane` on. If `is_last`, they may run past the row.

    The scale factor is multiplied by a sibling first, as in the forward pass, which keeps the product in range.
    """
    values, outside, addresses, factors, limits = m.values, m.outside, m.addresses, m.factors, m.hyperedge_lanes
    above = load(outside, m.product_at + lane, like)
    for hyperedge in range(hyperedges if live_bits(above) else 0):
        keep_rolled()
        first, end = (limits[2 * hyperedge] - lane, limits[2 * hyperedge + 1] - lane) if ragged else (0, count - lane)
        if ragged and (first >= size_of(like) or end <= 0):
            continue
        for operand in range(arity):
            # An arithmetic that is not scaled has logarithms here, so its one is 0.
            share = spread(factors[hyperedge] if m.scaled else 0.0, like)
            at = addresses[hyperedge * arity + operand] + lane
            for other in range(arity):
                if other != operand:
                    share *= load(values, addresses[hyperedge * arity + other] + lane, like)
            share *= above
            if ragged or is_last:
                share = lanes_between(share, first, end) if ragged else first_lanes(share, end)
            store(outside, at, load(outside, at, like) + share)


@inline
def pass_down(m: Backward, hyperedges: int, arity: int, count: int, ragged: bool) -> None:
    """Adds to the outside values of each operand in `addresses` the product row times the operand's siblings.

    It does `count` lanes. If `ragged`, each hyperedge has only the lanes that `hyperedge_lanes` gives.
    """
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
def count_entries(m: Backward, group: int, heads: Any, cells: int, offset: int, source: int, count: int) -> None:
    """Adds to `entry_counts` the expected number of times that each entry of a group is applied to the row at `source`.

    `heads` is `where` or `entering`, and gives the addresses of the heads' outside values.
    """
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
def count_cyclic(m: Backward, step: int, number: int, level: int) -> None:
    """If `counting`, counts the entries of a step that stays within a cell, at one level of store `number`."""
    first_slab, end_slab = slabs_of(m, number, level)
    for slab in range(first_slab, end_slab if m.counting else 0):
        cells = m.slab_cells[slab]
        for group in range(m.step_groups[step], m.step_groups[step + 1]):
            source = m.where[cells + m.group_rows[group * m.arity]]
            if source:
                count_entries(m, group, m.where, cells, 0, source, row_size(m, slab))


@helper
def count_facts(m: Backward) -> None:
    """Shares out each axiom's expected count among the facts and table entries that were placed there."""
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
def list_counts(m: Backward) -> None:
    """Lists the slab, row, lane and expected count of each item of store `wanted` that is in a proof of the goal.

    It does so for one `problem`. Every item is written, and the next overwrites it if its outside value is zero.
    """
    values, outside, places, counts = m.values, m.outside, m.found_places, m.found_scores
    record, batch, found = m.wanted * STORE_FIELDS, m.batch, 0
    first_row, first_slab = m.stores[record + FIRST_ROW], m.stores[record + FIRST_SLAB]
    for slab in range(first_slab, first_slab + m.stores[record + LEVEL_SLABS] * m.wanted_levels):
        cells, start, lanes = m.slab_cells[slab], m.slab_start[slab], m.slab_lanes[slab]
        for row in range(first_row, first_row + m.stores[record + ROWS]):
            at = m.where[cells + row]
            for lane in range(lanes if m.needed[cells + row] else 0):
                keep_rolled()
                inside, above = values[at + lane * batch + m.problem], outside[at + lane * batch + m.problem]
                places[3 * found], places[3 * found + 1], places[3 * found + 2] = slab, row, start + lane
                counts[found] = inside * above if m.scaled else inside + above
                found += above != m.zero
    m.found_count = found

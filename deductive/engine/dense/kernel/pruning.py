"""Prunes all the cells of a level, by a beam, by top k or by masks.

An item's *merit* is its inside value, times its outside estimate if there is one. A level's items are first proved into
scratch rows. A vectorized, approximate merit (the *sieve*) rules most of them out; the rest, the *contenders*, are
ranked by their exact merit.

Survivors are copied to the chart, where the closure of unary rules goes on to add to them. They are also copied to
*twin* rows, from which later passes learn what survived.
"""

import math
from typing import Any

import numpy as np

from deductive.engine.dense.kernel.estimates import ENDS, TILE, estimate_tile, prefetch_range
from deductive.engine.dense.kernel.memory import FIRST_ROW, FIRST_SLAB, ROWS, STORE_FIELDS, Pruning
from deductive.engine.dense.kernel.merit_lanes import as_plain, at_least_bits, rough_log, tally
from deductive.engine.dense.kernel.rows import add_row, row_at, row_size, slabs_of
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.lanes import chosen_lanes, live_bits, load, ones, spread, store, zeros
from deductive.engine.jit.scalars import lowest_bit
from deductive.engine.jit.tolerances import BEAM_ROUNDING

# The roles of a row: it is ranked; or only masks apply to it; or it is not one of the cell's items, and always stays.
COMPETES, EXEMPT, FOREIGN = range(3)
# The record of a contender is its row, its offset in the row, and its value's address.
CONTENDER_FIELDS = 3
# How many rows ahead to prefetch.
AHEAD = 3
# Covers the errors of float32 and of the rough logarithm.
SIEVE_MARGIN = 2e-6


@helper
def prune_level(m: Pruning, number: int, level: int, is_root: bool) -> None:
    """Moves the survivors of a level of store `number` from the scratch rows into the chart.

    If `is_root`, the level is the store's last, as the whole sentence's is in CKY: masks apply, but nothing is ranked.
    """
    values, where, candidates = m.values, m.where, m.candidates
    first_row, rows = m.stores[number * STORE_FIELDS + FIRST_ROW], m.stores[number * STORE_FIELDS + ROWS]
    first_slab, end_slab = slabs_of(m, number, level)
    ranking = m.ranking != 0 and not is_root
    for slab in range(first_slab, end_slab):
        cells, size = m.slab_cells[slab], row_size(m, slab)
        shifts = (slab - m.stores[number * STORE_FIELDS + FIRST_SLAB]) * ENDS
        if m.masked:
            _apply_mask(m, slab, first_row, rows)
        count = contenders = 0
        for row in range(first_row, first_row + rows):
            keep_rolled()
            candidates[count] = row
            count += where[cells + row] != 0
        m.work += count * size * 16
        for lane in range(size):
            keep_rolled()
            m.cell_items[lane], m.cell_threshold[lane], m.cell_sieve[lane] = 0, -math.inf, -math.inf
        for at in range(size * max(1, m.keep)):
            keep_rolled()
            m.cell_ranks[at] = -math.inf
        for candidate in range(count):
            row = candidates[candidate]
            source, where[cells + row] = where[cells + row], 0
            # Rows were made in another order than this, and are too many to be cached.
            ahead = candidates[min(candidate + AHEAD, count - 1)]
            prefetch_range(values, where[cells + ahead], size)
            if m.estimating:
                fits = (ahead - first_row) * ENDS * m.estimate_places
                prefetch_range(m.estimates, fits + m.estimate_shift[shifts], size)
                prefetch_range(m.estimates, fits + m.estimate_places + m.estimate_shift[shifts + 1], size)
            if m.candidate_offset:
                _copy_row(m, source, slab, cells + row + m.candidate_offset)
            if ranking and m.row_role[row] == COMPETES:
                contenders = _rank_row(m, row, row - first_row, source, size, shifts, contenders)
                continue
            for twin in range(2):
                _copy_row(m, source, slab, cells + row + twin * m.kept_offset)
        if ranking:
            _keep_best(m, slab, contenders)


@helper
def _copy_row(m: Pruning, source: int, slab: int, cell: int) -> None:
    """Copies the row at address `source` to the row at `where[cell]`."""
    add_row(m.values, row_at(m, slab, cell), 0, source, ones(zeros(m.values, 1)), row_size(m, slab))


@inline
def _apply_mask(m: Pruning, slab: int, first_row: int, rows: int) -> None:
    """Zeroes the slab's items that the masks do not allow, and empties the twin rows in which the masks arrived."""
    values, where, zero, cells = m.values, m.where, zeros(m.values, 1), m.slab_cells[slab]
    for row in range(first_row, first_row + rows):
        at, mask = where[cells + row], where[cells + m.mask_rows[row] + m.kept_offset]
        if at == 0 or m.row_role[row] == FOREIGN:
            continue
        if mask == 0:
            where[cells + row] = 0
            continue
        for lane in range(0, row_size(m, slab), m.width):
            keep_rolled()
            allowed = live_bits(load(values, mask + lane, zero))
            store(values, at + lane, chosen_lanes(load(values, at + lane, zero), allowed))
    for row in range(first_row, first_row + rows):
        where[cells + row + m.kept_offset] = 0


@inline
def _rank_row(m: Pruning, row: int, label: int, at: int, size: int, shifts: int, contenders: int) -> int:
    """Makes contenders of the items in the row at `at` that may yet survive, and enters them in their cells' rankings.

    `label` is the row's number within its store, and `shifts` the slab's index into `estimate_shift`. Returns the new
    number of contenders.
    """
    values, estimates, zero = m.values, m.estimates, zeros(m.values, 1)
    items, sieve, listed = m.cell_items, m.cell_sieve, m.passed
    first = second = 0
    prior: Any = np.float32(0)
    if m.estimating:
        if not m.estimate_ready[label // TILE]:
            estimate_tile(m, label // TILE)
        first = label * ENDS * m.estimate_places + m.estimate_shift[shifts]
        second = (label * ENDS + 1) * m.estimate_places + m.estimate_shift[shifts + 1]
        prior = m.estimate_prior[label]
    # Vectors sift out the few lanes that deserve a closer look.
    passed = 0
    for lane in range(0, size, m.width):
        keep_rolled()
        value = load(values, at + lane, zero)
        merit = rough_log(value) if m.scaled else as_plain(value)
        merit += load(estimates, first + lane, merit) + load(estimates, second + lane, merit) + spread(prior, merit)
        store(items, lane, tally(load(items, lane, merit), value))
        bits = at_least_bits(merit, load(sieve, lane, merit)) & live_bits(value)
        listed[passed] = lane << 16 | bits
        passed += bits != 0
    for number in range(passed):
        start, bits = listed[number] >> 16, listed[number] & 0xFFFF
        while bits:
            lane, bits = start + lowest_bit(bits), bits & bits - 1
            exact = math.log(np.float64(values[at + lane])) if m.scaled else np.float64(values[at + lane])
            exact += estimates[first + lane] + estimates[second + lane] + prior
            _enter(m, lane, exact)
            record = contenders * CONTENDER_FIELDS
            m.contenders[record], m.contenders[record + 1], m.contenders[record + 2] = row, lane, at + lane
            m.contender_merit[contenders] = exact
            contenders += 1
    return contenders


@inline
def _enter(m: Pruning, lane: int, merit: float) -> None:
    """Inserts a merit into the ranking of the cell at `lane`, and updates that cell's threshold and sieve."""
    ranks, room = m.cell_ranks, max(1, m.keep)
    lowest = merit
    for at in range(lane * room, (lane + 1) * room):
        keep_rolled()
        lowest, merit = (merit, ranks[at]) if merit > ranks[at] else (ranks[at], merit)
        ranks[at] = lowest
    threshold = lowest if m.keep else lowest + m.log_ratio - BEAM_ROUNDING * (1 + abs(lowest))
    m.cell_threshold[lane], m.cell_sieve[lane] = threshold, threshold - SIEVE_MARGIN * (1000 + abs(threshold))


@inline
def _keep_best(m: Pruning, slab: int, contenders: int) -> None:
    """Copies the contenders that reach their cell's final threshold to the chart, and counts the rest as pruned.

    Under top k, ties at the threshold share the places that are left. Contenders are in label order, so the first win.
    """
    for place in range(m.slab_lanes[slab]):
        for problem in range(m.batch):
            lane = place * m.batch + problem
            m.pruned[problem] += m.cell_items[lane]
            m.cell_items[lane] = 0 if m.keep else contenders
            for at in range(lane * m.keep, (lane + 1) * m.keep):
                keep_rolled()
                m.cell_items[lane] += m.cell_ranks[at] == m.cell_threshold[lane]
    for contender in range(contenders):
        record, merit = contender * CONTENDER_FIELDS, m.contender_merit[contender]
        row, lane = m.contenders[record], m.contenders[record + 1]
        m.cell_items[lane] -= merit == m.cell_threshold[lane]
        if merit > m.cell_threshold[lane] or (merit == m.cell_threshold[lane] and m.cell_items[lane] >= 0):
            m.pruned[lane % m.batch] -= 1
            for twin in range(2):
                cell = m.slab_cells[slab] + row + twin * m.kept_offset
                target = row_at(m, slab, cell)
                m.values[target + lane] = m.values[m.contenders[record + 2]]

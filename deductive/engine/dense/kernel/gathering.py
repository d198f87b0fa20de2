"""Steps that sum over no position. Each head gathers its ways in a register, and its row is written once."""

from typing import Any

from deductive.engine.dense.kernel.memory import FIRST_ROW, ROWS, STORE_FIELDS
from deductive.engine.dense.kernel.rows import row_at
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.lanes import first_lanes, load, size_of, spread, store, stored_value, zeros

# In place of an operand that is summed over.
NO_OPERAND = -1


@inline
def _gather_tile(
    m: Any, total: Any, first: int, end: int, summed: int, cells: int, at: int, shared: int, lane: int
) -> Any:
    values, where, rows, weights, arity = m.values, m.where, m.hyperedge_rows, m.hyperedge_weight, m.arity
    if summed == NO_OPERAND:
        for hyperedge in range(first, end):
            keep_rolled()
            total += stored_value(weights, hyperedge, total)
    else:
        for hyperedge in range(first, end):
            keep_rolled()
            total += stored_value(weights, hyperedge, total) * load(
                values, where[cells + rows[hyperedge * arity + summed]] + at + lane, total
            )
    if m.scaled:
        total *= spread(m.factors[0], total)
    for operand in range(shared):
        keep_rolled()
        total *= load(values, m.addresses[operand] + lane, total)
    return total


@helper
def gather(
    m: Any, first: int, end: int, summed: int, cells: int, at: int, shared: int, slab: int, offset: int, count: int
) -> None:
    """Adds to the ways' head the sum of their weights times their `summed` operands, times the `shared` rows.

    `cells` and `at` find the summed operand's lanes; the shared rows' are in `addresses`.
    """
    while summed != NO_OPERAND and m.where[cells + m.hyperedge_rows[first * m.arity + summed]] == 0:
        first += 1
        if first == end:
            return
    values, lane, target = m.values, 0, row_at(m, slab, m.slab_cells[slab] + m.hyperedge_head[first]) + offset
    m.work += (end - first + 1) * (count + 16)
    wide, narrow = zeros(values, 4), zeros(values, 1)
    while count - lane >= size_of(wide):
        keep_rolled()
        store(
            values,
            target + lane,
            load(values, target + lane, wide) + _gather_tile(m, wide, first, end, summed, cells, at, shared, lane),
        )
        lane += size_of(wide)
    while lane < count:
        keep_rolled()
        added = first_lanes(_gather_tile(m, narrow, first, end, summed, cells, at, shared, lane), count - lane)
        store(values, target + lane, load(values, target + lane, narrow) + added)
        lane += size_of(narrow)


@helper
def pick(
    m: Any, first: int, end: int, picked: int, cells: int, at: int, selector: int, axiom: int, chosen: int, count: int
) -> None:
    """Where each place of a token input has one live row, the sum over its labels has one term.

    This copies that term's `picked` operand into the product row. `chosen` is the first place of the tokens.
    """
    values, picks, choices, rows, product = m.values, m.picks, m.choices, m.hyperedge_rows, m.product_at
    first_row = m.stores[axiom * STORE_FIELDS + FIRST_ROW]
    for row in range(first_row, first_row + m.stores[axiom * STORE_FIELDS + ROWS]):
        picks[row] = 0
    picks[m.row_count], chosen = 0, axiom * m.choice_stride + chosen // m.words
    for hyperedge in range(first, end):
        keep_rolled()
        picks[rows[hyperedge * m.arity + selector]] = m.where[cells + rows[hyperedge * m.arity + picked]] + at
    for place in range(count // m.words):
        for word in range(place * m.words, (place + 1) * m.words):
            values[product + word] = values[picks[choices[chosen + place]] + word]

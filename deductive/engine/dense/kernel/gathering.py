"""The forward pass of steps that sum over no position, such as the transitions of a hidden Markov model.

With no split points, grouping by operands saves nothing. So these steps go head by head: a head's hyperedges are summed
in a register, and its row is written once.
"""

from typing import Any

from deductive.engine.dense.kernel.memory import FIRST_ROW, ROWS, STORE_FIELDS, Forward
from deductive.engine.dense.kernel.rows import row_at
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.lanes import first_lanes, load, size_of, spread, store, stored_value, zeros

# Passed as `summed` when the hyperedges of a head differ in no operand.
NO_OPERAND = -1


@inline
def _gather_tile(
    m: Forward, total: Any, first: int, end: int, summed: int, cells: int, at: int, shared: int, lane: int
) -> Any:
    """Returns what `gather` adds to the head, in as many lanes as `total` has, from `lane` on."""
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
    m: Forward, first: int, end: int, summed: int, cells: int, at: int, shared: int, slab: int, offset: int, count: int
) -> None:
    """Applies the hyperedges from `first` to `end`, which have one head, to `count` lanes at `offset` in its row.

    The head gets the sum over them of the weight times operand number `summed`, all times the operands that they share.
    The summed operand's rows are found through `cells`, and its lanes begin at `at` in them. The `shared` others have
    their addresses in `addresses`.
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
    m: Forward,
    first: int,
    end: int,
    picked: int,
    cells: int,
    at: int,
    selector: int,
    axiom: int,
    chosen: int,
    count: int,
) -> None:
    """Sums over the label of a token input by lookup: each position has one token, so the sum has one term.

    Among the hyperedges from `first` to `end`, operand number `selector` is the token, whose store is `axiom`. For each
    of `count` lanes, this finds the hyperedge that has that lane's token, and copies its operand number `picked` into
    the product row. `cells` and `at` locate that operand as in `gather`; `chosen` is the first token's offset in its
    row.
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

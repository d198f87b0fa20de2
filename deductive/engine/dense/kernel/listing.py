"""Lists the hyperedges into one item of a finished chart: all of them in table order, or the best few, sorted.

The generated kernel goes through the item's rules and split points, and calls `add_hyperedge` for each that reaches the
`threshold`. A result in `found_hyperedges` is the hyperedge's number and the keys of its operands. For an axiom it is
`hyperedge_count` plus the number of the table entry, and then the number of the fact.
"""

import math

from deductive.engine.dense.kernel.axioms import ABSENT, ENTRY, NOTE_FIELDS, PREVIOUS, USE, WEIGHT
from deductive.engine.dense.kernel.best_proof import address_of
from deductive.engine.dense.kernel.memory import Chart, Listing
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.tolerances import NEAR_TIE


@inline
def key_of(m: Chart, slab: int, row: int, lane: int) -> int:
    """Returns an item's key: one integer that encodes its slab, row and lane."""
    return (slab * m.row_count + row) * m.choice_stride + lane - m.slab_start[slab]


@inline
def begin_listing(m: Listing) -> tuple[int, int, int]:
    """Empties the list. Returns the slab, row and lane of the item whose key is `wanted`."""
    cell, slab = m.wanted // m.choice_stride, m.wanted // m.choice_stride // m.row_count
    m.found_count, m.threshold, m.least = 0, -math.inf, 0.0
    return slab, cell % m.row_count, m.wanted % m.choice_stride + m.slab_start[slab]


@inline
def raise_threshold(m: Listing, score: float) -> None:
    """Sets the least log score that is listed.

    In a scaled arithmetic it sets `least` too, against which most hyperedges fail without the cost of a logarithm.
    """
    m.threshold = score
    if m.scaled:
        m.least = 0.999 * math.exp(score)


@helper
def add_hyperedge(m: Listing, hyperedge: int, score: float) -> int:
    """Adds a hyperedge to the list. Returns the index at which the caller writes its operands' keys.

    If `sorting`, it is inserted by score, after those that it nearly ties with. Otherwise it is appended; beyond the
    capacity it is only counted, so that Python can try again with enough room.
    """
    scores, hyperedges, stride = m.found_scores, m.found_hyperedges, m.arity + 1
    place = min(m.found_count, m.found_capacity)
    m.found_count += 1
    beaten = score - NEAR_TIE * (10 + abs(score))
    while m.sorting and place and scores[place - 1] < beaten:
        scores[place] = scores[place - 1]
        for field in range(place * stride, (place + 1) * stride):
            keep_rolled()
            hyperedges[field] = hyperedges[field - stride]
        place -= 1
    scores[place], hyperedges[place * stride] = score, hyperedge
    if m.sorting and m.found_count >= m.found_capacity:
        raise_threshold(m, scores[m.found_capacity - 1])
    return place * stride + 1


@helper
def list_facts(m: Listing, slab: int, row: int, lane: int) -> None:
    """Lists the pairs of a fact and a table entry that prove an axiom, by following the notes about its address."""
    note = m.latest_note[address_of(m, m.slab_cells[slab] + row, lane - m.slab_start[slab]) - m.rows_at]
    while note != ABSENT:
        at = note * NOTE_FIELDS
        entry, weight = m.notes[at + ENTRY], m.notes[at + WEIGHT]
        score = m.table_logs[entry] + (0.0 if weight == ABSENT else m.fact_logs[weight])
        m.found_hyperedges[add_hyperedge(m, m.hyperedge_count + entry, score)] = m.notes[at + USE]
        note = m.notes[at + PREVIOUS]

"""Lists the ways in which one item is proved: all of them in their order, or the best few, sorted.

A way is a row of `found_hyperedges`: its number, and the keys of its operands. An axiom's has the number of its table entry,
counted on from the last way, and that of its fact.
"""

import math
from typing import Any

from deductive.engine.dense.kernel.axioms import ABSENT, ENTRY, NOTE_FIELDS, PREVIOUS, USE, WEIGHT
from deductive.engine.dense.kernel.best_proof import address_of
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.tolerances import NEAR_TIE


@inline
def key_of(m: Any, slab: int, row: int, lane: int) -> int:
    key: int = (slab * m.row_count + row) * m.choice_stride + lane - m.slab_start[slab]
    return key


@inline
def begin_listing(m: Any) -> tuple[int, int, int]:
    """The slab, row and lane of the item whose key is `wanted`."""
    cell, slab = m.wanted // m.choice_stride, m.wanted // m.choice_stride // m.row_count
    m.found_count, m.threshold, m.least = 0, -math.inf, 0.0
    return slab, cell % m.row_count, m.wanted % m.choice_stride + m.slab_start[slab]


@inline
def raise_threshold(m: Any, score: float) -> None:
    """In plain numbers, most ways fail a first test that needs no logarithm."""
    m.threshold = score
    if m.scaled:
        m.least = 0.999 * math.exp(score)


@helper
def add_hyperedge(m: Any, hyperedge: int, score: float) -> int:
    """Returns where its operands' keys go. Past the capacity, unsorted ways are only counted."""
    scores, hyperedges, stride = m.found_scores, m.found_hyperedges, m.arity + 1
    place: int = min(m.found_count, m.found_capacity)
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
    at: int = place * stride + 1
    return at


@helper
def list_facts(m: Any, slab: int, row: int, lane: int) -> None:
    note = m.latest_note[address_of(m, m.slab_cells[slab] + row, lane - m.slab_start[slab]) - m.rows_at]
    while note != ABSENT:
        at = note * NOTE_FIELDS
        entry, weight = m.notes[at + ENTRY], m.notes[at + WEIGHT]
        score = m.table_logs[entry] + (0.0 if weight == ABSENT else m.fact_logs[weight])
        m.found_hyperedges[add_hyperedge(m, m.hyperedge_count + entry, score)] = m.notes[at + USE]
        note = m.notes[at + PREVIOUS]

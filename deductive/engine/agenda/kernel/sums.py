"""Finds the values of the listed items from the hyperedges that a search recorded. It serves every system.

Tarjan's algorithm, without recursion, finds the strongly connected components bottom up. An item on no cycle is
evaluated once. A cycle is swept until its values settle; if that takes long, the kernel pauses for Python to look.
"""

import math
from typing import Any

from deductive.engine.agenda.kernel.queue import HYPEREDGES_PER_CALL
from deductive.engine.agenda.kernel.records import FINISHED, FUNCTION_FAILED, NONE, PAUSED, WORKING, precedes
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.scalars import call, operate
from deductive.engine.jit.tolerances import TIE

# The arithmetics that `m.kind` can name.
MAXIMUM, LOG_SUM, COUNTS, RESIDUES, USERS = range(5)
# An item's `low` is 0 until it is met; then its low link, the lowest place in `pending` (from 1) that it leads to; and
# DONE once it has its value.
DONE = (1 << 31) - 1
# A frame of the depth-first search: an item, the edge and the premise that the search has come to, the item's place in
# `pending`, and whether it is its own premise.
ITEM, EDGE, PREMISE, PLACE, LOOPS, FRAME_FIELDS = range(6)
# `scratch` has these values, of `value_words` numbers each.
ZERO, TOTAL, PRODUCT, BEFORE = range(4)
# A value that changes by less than this, relatively, has settled.
SETTLED = 1e-15
# The kernel pauses after so many sweeps of one cycle, and again whenever their number has doubled.
FIRST_PAUSE = 32


@inline
def _plus(m: Any, a: float, b: float) -> Any:
    if m.kind == LOG_SUM:
        return operate("log_sum", "plus", a, b, m.modulus)
    if m.kind == COUNTS:
        return operate("counts", "plus", a, b, m.modulus)
    return operate("residues", "plus", a, b, m.modulus)


@inline
def _times(m: Any, a: float, b: float) -> Any:
    if m.kind <= LOG_SUM:
        return operate("log_sum", "times", a, b, m.modulus)
    if m.kind == COUNTS:
        return operate("counts", "times", a, b, m.modulus)
    return operate("residues", "times", a, b, m.modulus)


@helper
def _evaluate(m: Any, item: int, on_cycle: bool) -> bool:
    """Sums an item's hyperedges into its value, and returns whether that has changed.

    On a cycle, a tie changes the best edge only to a clause that is on no cycle, so the best edges never form a loop.
    """
    if m.kind == USERS:
        return _evaluate_for_user(m, item)
    edges, values, edge = m.edges, m.values, m.first_edge[item]
    before: float = values[item]
    total: float = before if m.selective else m.scratch[ZERO]
    while edge != NONE:
        product = values[edges[edge + 1]]
        for place in range(edge + 2, edge + 1 + m.clause_length[edges[edge + 1]]):
            keep_rolled()
            product = _times(m, product, values[edges[place]])
        if not m.selective:
            total = _plus(m, total, product)
        elif product > -math.inf:
            margin = TIE * (10 + abs(product))
            may_tie = product + margin >= total and (not on_cycle or m.clause_acyclic[edges[edge + 1]])
            if product - margin > total or (may_tie and precedes(m, edge, m.best_edge[item])):
                total, m.best_edge[item] = product if product - margin > total else total, edge
        edge, m.work = edges[edge], m.work + 1
    values[item] = total
    return total != before and not abs(total - before) <= SETTLED * (1 + abs(total))


@inline
def _copy(target: Any, to: int, source: Any, start: int, words: int) -> None:
    """Copies the value number `start` of one array to the value number `to` of another."""
    for word in range(words):
        keep_rolled()
        target[to * words + word] = source[start * words + word]


@helper
def _differ(m: Any, first: Any, a: int, b: int) -> bool:
    """Says whether the value number `a` of an array differs from the value number `b` of `scratch`."""
    for word in range(m.value_words):
        keep_rolled()
        old, new = first[a * m.value_words + word], m.scratch[b * m.value_words + word]
        if old != new and (m.selective or math.isinf(new) or not abs(new - old) <= SETTLED * abs(new)):
            return True
    return False


@helper
def _evaluate_for_user(m: Any, item: int) -> bool:
    """Does what `_evaluate` does, with the plus and times of a user's semiring."""
    edges, values, scratch, words, edge, failed = m.edges, m.values, m.scratch, m.value_words, m.first_edge[item], False
    _copy(scratch, TOTAL, values if m.selective else scratch, item if m.selective else ZERO, words)
    while edge != NONE:
        _copy(scratch, PRODUCT, values, edges[edge + 1], words)
        for place in range(edge + 2, edge + 1 + m.clause_length[edges[edge + 1]]):
            failed |= call(m.user_times, scratch, PRODUCT * words, values, edges[place] * words)
        if m.selective:
            _copy(scratch, BEFORE, scratch, TOTAL, words)
        failed |= call(m.user_plus, scratch, TOTAL * words, scratch, PRODUCT * words)
        if m.selective and _differ(m, scratch, BEFORE, TOTAL):
            m.best_edge[item] = edge
        edge, m.work = edges[edge], m.work + 1
    changed = _differ(m, values, item, TOTAL)
    for word in range(words):
        # A sum that has overflowed has not settled.
        changed |= not m.selective and scratch[TOTAL * words + word] == math.inf != scratch[word]
    _copy(values, item, scratch, TOTAL, words)
    if failed:
        m.status, m.culprit = FUNCTION_FAILED, -1
    return changed


@helper
def _enter(m: Any, item: int) -> None:
    """Pushes an item that is met for the first time onto both stacks, with the value zero."""
    at, m.pending[m.pending_count] = m.depth * FRAME_FIELDS, item
    m.depth, m.pending_count = m.depth + 1, m.pending_count + 1
    m.frames[at + ITEM], m.frames[at + EDGE], m.frames[at + PREMISE] = item, m.first_edge[item], 1
    m.frames[at + PLACE], m.frames[at + LOOPS], m.low[item] = m.pending_count, 0, m.pending_count
    m.best_edge[item] = NONE
    _copy(m.values, item, m.scratch, ZERO, m.value_words)


@inline
def _next_premise(m: Any, at: int) -> int:
    """Advances the frame at `at` to its next premise that has not been met, and returns that, or NONE."""
    edges, low, item, edge, premise = m.edges, m.low, m.frames[at + ITEM], m.frames[at + EDGE], m.frames[at + PREMISE]
    while edge != NONE:
        for place in range(premise, m.clause_length[edges[edge + 1]]):
            keep_rolled()
            node: int = edges[edge + 1 + place]
            if node >= m.first_record and m.first_edge[node] != NONE:
                if low[node] == 0:
                    m.frames[at + EDGE], m.frames[at + PREMISE] = edge, place
                    return node
                low[item] = min(low[item], low[node])
                m.frames[at + LOOPS] |= node == item
        edge, premise = edges[edge], 1
    return NONE


@inline
def _sweep(m: Any) -> None:
    """Evaluates each item of the current cycle once. If none changes, the cycle is done.

    When proofs are counted, a cycle means infinitely many, so its items just get `cycle_value`.
    """
    changed = False
    for place in range(m.pending_count - 1, m.cycle_start - 2, -1):
        if m.counting:
            m.values[m.pending[place]] = m.cycle_value
        elif m.sweeps >= 0:
            changed |= _evaluate(m, m.pending[place], True)
    m.sweeps += 1
    if not changed:
        for place in range(m.cycle_start - 1, m.pending_count):
            m.low[m.pending[place]] = DONE
        m.pending_count, m.cycle_start = m.cycle_start - 1, 0
    elif m.sweeps == m.pause_at and m.status == WORKING:
        m.pause_at, m.status = 2 * m.pause_at, PAUSED


@inline
def _search_step(m: Any, at: int) -> None:
    """Descends to the top frame's next premise, or else leaves the frame and starts on a completed component."""
    premise = _next_premise(m, at)
    if premise != NONE:
        _enter(m, premise)
        return
    item, place, m.depth = m.frames[at + ITEM], m.frames[at + PLACE], m.depth - 1
    if m.low[item] == place == m.pending_count and not m.frames[at + LOOPS]:
        _evaluate(m, item, False)
        m.low[item], m.pending_count = DONE, place - 1
    elif m.low[item] == place:
        m.cycle_start, m.sweeps, m.pause_at = place, 0, FIRST_PAUSE


@helper
def add_up(m: Any) -> bool:
    """Evaluates the listed items for a while. Returns True once it has set a status, and False to be called again.

    If Python solves a cycle during a pause, it says so by setting `sweeps` to -1.
    """
    m.work = 0
    while m.status == WORKING and m.work < HYPEREDGES_PER_CALL:
        if m.cycle_start:
            _sweep(m)
        elif m.depth == 0 and m.next_root == m.listed_count:
            m.status = FINISHED
        elif m.depth == 0:
            root, m.next_root = m.listed[m.next_root], m.next_root + 1
            if m.low[root] == 0 and m.first_edge[root] != NONE:
                _enter(m, root)
        else:
            _search_step(m, (m.depth - 1) * FRAME_FIELDS)
    finished: bool = m.status != WORKING
    return finished

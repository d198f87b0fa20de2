"""Computes an item's priority on the agenda, from its level, its A* estimate or a user's function."""

import math
from typing import Any

from deductive.engine.agenda.kernel.queue import FIRST, ORDERED, WAITS
from deductive.engine.agenda.kernel.records import (
    FINISHED,
    KEY,
    PRIORITY_FAILED,
)
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.scalars import call

# The priority is the score; the score plus an outside score from a coarse chart; the score plus a user's estimate; or
# whatever a user's function returns.
BY_SCORE, BY_CHART, BY_ESTIMATE, BY_PRIORITY = range(4)
# Estimates are raised by this much, relatively, so that rounding never lets the goal be popped too early.
ESTIMATE_MARGIN = 1e-11
# Where a tag's estimates lie: its rows, the slabs that it has, and the slab and the lane of position zero.
ROWS_AT, FIRST_SLAB, END_SLAB, SLAB, LANE, ESTIMATE_FIELDS = range(6)
# What `numbers` holds for a user's function, before the place and length of each table of features.
RESULT, SCORE, SIZE, BEST, RANK, TABLES = range(6)


@inline
def chart_estimate(m: Any, start: int) -> float:
    """Looks up the outside score of a draft's coarse item in the dense chart; -inf if the chart lacks that item.

    The dense chart is addressed by row, slab and lane. A label field moves the row, by the label's class, and a
    position moves the slab and the lane. A field's three numbers in `estimate_forms` are where its classes begin (or -1
    if it has none), its step in rows or slabs, and its step in lanes.
    """
    forms, key = m.estimate_forms, m.drafts
    at = key[start] * (ESTIMATE_FIELDS + 3 * m.stride)
    row, slab, lane = forms[at + ROWS_AT], forms[at + SLAB], forms[at + LANE]
    for place in range(1, m.tag_length[key[start]]):
        keep_rolled()
        form, field = at + ESTIMATE_FIELDS + 3 * place, key[start + place]
        if forms[form] >= 0:
            row += m.estimate_classes[forms[form] + field] * forms[form + 1]
        else:
            slab, lane = slab + field * forms[form + 1], lane + field * forms[form + 2]
    row = m.estimate_rows[row]
    if row < 0 or not forms[at + FIRST_SLAB] <= slab < forms[at + END_SLAB]:
        return -math.inf
    address, lane = m.estimate_where[m.estimate_cells[slab] + row], lane - m.estimate_start[slab]
    if address == 0 or not 0 <= lane < m.estimate_lanes[slab]:
        return -math.inf
    estimate: float = m.estimate_values[address + lane * m.estimate_batch + m.estimate_problem]
    return estimate


@helper
def ask_user(m: Any, score: float) -> float:
    """Calls the strategy's function on the key at hand. An item that it does not apply to gets FIRST."""
    m.numbers[RESULT], m.numbers[SCORE] = FIRST, score
    if call(m.user_priority, m.key, 0, m.numbers, 0) or math.isnan(m.numbers[RESULT]):
        m.status = PRIORITY_FAILED
        for place in range(m.stride):
            m.failure[place] = m.key[place]
    answer: float = min(m.numbers[RESULT], FIRST)
    return answer


@helper
def judge_listed(m: Any) -> bool:
    """Calls a user's cell filter on each listed item, and writes the result over the item's merit in `judged`."""
    for number in range(m.listed_count):
        for place in range(m.stride - KEY):
            m.key[place] = m.records[m.listed[number] * m.stride + KEY + place]
        m.numbers[BEST], m.numbers[RANK] = m.judged[3 * number + 1], m.judged[3 * number + 2]
        m.judged[3 * number] = ask_user(m, m.judged[3 * number])
    m.status = m.status or FINISHED
    return True


@inline
def bonus_of(m: Any, role: int, score: float, estimate: float) -> float:
    """Returns what is added to the score of a new item, the key at hand, to give its priority; -inf to discard it."""
    if role == WAITS:
        level = 0
        for place in range(1, m.tag_length[m.key[0]]):
            keep_rolled()
            level += m.tag_level[m.key[0] * m.stride + place] * m.key[place]
        return -level
    if role != ORDERED:
        return FIRST
    if m.order in (BY_SCORE, BY_PRIORITY) or m.key[0] == m.goal_tag:
        return 0.0
    estimate = estimate if m.order == BY_CHART else ask_user(m, score)
    if estimate == -math.inf:
        return estimate
    bonus: float = estimate + ESTIMATE_MARGIN * (1 + abs(score)) + m.slack * (abs(estimate) + m.magnitude)
    return bonus

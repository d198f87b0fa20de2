"""An item's place on the agenda: its level, its estimate, or what a user's function says."""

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

BY_SCORE, BY_CHART, BY_ESTIMATE, BY_PRIORITY = range(4)
# Keeps the goal behind the items that only rounding puts behind it.
ESTIMATE_MARGIN = 1e-11
# Where a tag's estimates lie: its rows, the slabs that it has, and the slab and the lane of position zero.
ROWS_AT, FIRST_SLAB, END_SLAB, SLAB, LANE, ESTIMATE_FIELDS = range(6)
# What `numbers` holds for a user's function, before the place and length of each table of features.
RESULT, SCORE, SIZE, BEST, RANK, TABLES = range(6)


@inline
def chart_estimate(m: Any, start: int) -> float:
    """The outside score of a draft's projection. A field gives a class, or moves the slab and the lane."""
    forms, key = m.estimate_forms, m.drafts
    at = key[start] * (ESTIMATE_FIELDS + 3 * m.stride)
    row, slab, lane = forms[at + ROWS_AT], forms[at + SLAB], forms[at + LANE]
    for place in range(1, m.tag_length[key[start]]):
        keep_rolled()
        own, field = at + ESTIMATE_FIELDS + 3 * place, key[start + place]
        if forms[own] >= 0:
            row += m.estimate_classes[forms[own] + field] * forms[own + 1]
        else:
            slab, lane = slab + field * forms[own + 1], lane + field * forms[own + 2]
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
    """An item that the user's function cannot judge goes first."""
    m.numbers[RESULT], m.numbers[SCORE] = FIRST, score
    if call(m.user_priority, m.key, 0, m.numbers, 0) or math.isnan(m.numbers[RESULT]):
        m.status = PRIORITY_FAILED
        for place in range(m.stride):
            m.failure[place] = m.key[place]
    answer: float = min(m.numbers[RESULT], FIRST)
    return answer


@helper
def judge_listed(m: Any) -> bool:
    """Puts a user's verdict on each listed item in the place of its merit."""
    for number in range(m.listed_count):
        for place in range(m.stride - KEY):
            m.key[place] = m.records[m.listed[number] * m.stride + KEY + place]
        m.numbers[BEST], m.numbers[RANK] = m.judged[3 * number + 1], m.judged[3 * number + 2]
        m.judged[3 * number] = ask_user(m, m.judged[3 * number])
    m.status = m.status or FINISHED
    return True


@inline
def bonus_of(m: Any, role: int, score: float, estimate: float) -> float:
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

"""The agenda itself: what happens to a conclusion, and which item is next.

If `recording`, every way is kept as an edge, and `sums.py` finds the values later. If not, each item has the
score of its best way so far.
"""

import math
from typing import Any

from deductive.engine.kernel.compiling import helper, inline, keep_rolled
from deductive.engine.kernel.forest import TIE
from deductive.engine.kernel.records import (
    CHAIN,
    CODE,
    FINISHED,
    FUNCTION_FAILED,
    KEY,
    NO_EDGES,
    NO_RECORDS,
    NONE,
    PAUSED,
    PRIORITY_FAILED,
    bucket_of,
    create,
    find,
    find_hashed,
    hash_of,
    link,
    precedes,
)
from deductive.engine.kernel.scalars import call, prefetch

# What becomes of a tag's records: they are a problem's facts; are only looked up; take their turn by the
# strategy's order; go before all those; are filters, which have no value; or wait for their cell to be pruned.
FACT, LOOKED_UP, ORDERED, EAGER, UNWEIGHTED, WAITS = range(6)
BY_SCORE, BY_CHART, BY_ESTIMATE, BY_PRIORITY = range(4)
QUEUED, POPPED = 1, 2
# Added to the priority of an item that goes first. Scores still tell those apart.
FIRST = 2.0**40
# Keeps the goal behind the items that only rounding puts behind it.
ESTIMATE_MARGIN = 1e-11
# Where a tag's estimates lie: its rows, the slabs that it has, and the slab and the lane of position zero.
ROWS_AT, FIRST_SLAB, END_SLAB, SLAB, LANE, ESTIMATE_FIELDS = range(6)
# What `numbers` holds for a user's function, before the place and length of each table of features.
RESULT, SCORE, SIZE, BEST, RANK, TABLES = range(6)
MOST_DRAFTS = 64
# A kernel returns to Python after this many ways, so that Ctrl-C is heard.
WAYS_PER_CALL = 2_000_000


@helper
def push(m: Any, item: int, priority: float) -> None:
    priorities, items, at = m.heap_priority, m.heap_item, m.heap_size
    if at >= m.heap_capacity:
        m.status, m.culprit = NO_RECORDS, m.records[item * m.stride + KEY]
        return
    m.heap_size, m.state[item] = at + 1, m.state[item] | QUEUED
    while at and priorities[(at - 1) >> 1] < priority:
        priorities[at], items[at] = priorities[(at - 1) >> 1], items[(at - 1) >> 1]
        at = (at - 1) >> 1
    priorities[at], items[at] = priority, item


@helper
def _take_first(m: Any) -> int:
    priorities, items, size, at = m.heap_priority, m.heap_item, m.heap_size - 1, 0
    first: int = items[0]
    m.heap_size, priority = size, priorities[size]
    while 2 * at + 1 < size:
        child = 2 * at + 1 + (priorities[2 * at + 2] > priorities[2 * at + 1])
        if priorities[child] <= priority:
            break
        priorities[at], items[at], at = priorities[child], items[child], child
    priorities[at], items[at] = priority, items[size]
    return first


@inline
def _chart_estimate(m: Any, start: int) -> float:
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
def _ask_user(m: Any, score: float) -> float:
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
        m.judged[3 * number] = _ask_user(m, m.judged[3 * number])
    m.status = m.status or FINISHED
    return True


@inline
def _bonus(m: Any, role: int, score: float, estimate: float) -> float:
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
    estimate = estimate if m.order == BY_CHART else _ask_user(m, score)
    if estimate == -math.inf:
        return estimate
    bonus: float = estimate + ESTIMATE_MARGIN * (1 + abs(score)) + m.slack * (abs(estimate) + m.magnitude)
    return bonus


@helper
def compute(m: Any, function: int) -> int:
    """A user's function of the numbers in the key. After a failure they are kept for Python to try."""
    if not m.status and call(m.functions[function], m.key, 0, m.key, 0):
        m.status, m.culprit = FUNCTION_FAILED, function
        for place in range(m.stride):
            m.failure[place] = m.key[place]
    result: int = m.key[0]
    return result


@helper
def _user_product(m: Any) -> float:
    m.scratch[0] = m.values[m.key[m.stride]]
    for premise in range(1, m.clause_length[m.key[m.stride]]):
        if call(m.user_times, m.scratch, 0, m.values, m.key[m.stride + premise]):
            m.status, m.culprit = FUNCTION_FAILED, -1
    product: float = m.scratch[0]
    return product


@inline
def _write_edge(m: Any, edge: int) -> None:
    for place in range(m.clause_length[m.key[m.stride]]):
        keep_rolled()
        m.edges[edge + 1 + place] = m.key[m.stride + place]


@inline
def derive(m: Any, score: float) -> None:
    """Completes the draft that a join has written."""
    m.draft_scores[m.draft_count], m.draft_count = score, m.draft_count + 1
    if m.draft_count == MOST_DRAFTS:
        take_drafts(m)


@helper
def take_drafts(m: Any) -> None:
    """A large chart is far from the cache, so the memory of many conclusions is fetched at once."""
    drafts, stride, count = m.drafts, m.stride + m.way_length, m.draft_count
    m.work, m.draft_count = m.work + count, 0
    for draft in range(count):
        keep_rolled()
        tag = drafts[draft * stride]
        is_estimated = m.order == BY_CHART and m.tag_role[tag] == ORDERED and tag != m.goal_tag
        m.draft_estimates[draft] = _chart_estimate(m, draft * stride) if is_estimated else 0.0
    kept = 0
    for draft in range(count):
        keep_rolled()
        m.draft_numbers[kept] = draft
        kept += m.draft_estimates[draft] > -math.inf
    for number in range(kept):
        keep_rolled()
        code = m.draft_codes[number] = hash_of(m, drafts, m.draft_numbers[number] * stride)
        prefetch(m.buckets, bucket_of(code, m.shift))
    for number in range(kept):
        keep_rolled()
        record = m.buckets[bucket_of(m.draft_codes[number], m.shift)]
        prefetch(m.records, record * m.stride + CODE)
        prefetch(m.records, record * m.stride + m.stride - 1)
        if m.recording:
            prefetch(m.first_edge, record)
        else:
            prefetch(m.values, record)
    for number in range(kept):
        draft = m.draft_numbers[number]
        for place in range(stride):
            keep_rolled()
            m.key[place] = drafts[draft * stride + place]
        _take_draft(m, m.draft_codes[number], m.draft_scores[draft], m.draft_estimates[draft])


@inline
def _take_draft(m: Any, code: int, score: float, estimate: float) -> None:
    """Takes note that the way at hand proves the key at hand."""
    tag, clause, edge = m.key[0], m.key[m.stride], m.edge_top
    if edge + 2 * m.way_length >= m.edge_capacity:
        m.status = NO_EDGES
    if m.status:
        return
    if m.masked and m.clause_masked[clause]:
        m.key[0] = m.mask_tag
        allowed, m.key[0] = find(m), tag
        if allowed == NONE:
            return
    if m.user_times and not m.recording:
        score = _user_product(m)
    item, role, is_new = find_hashed(m, code), m.tag_role[tag], False
    if item == NONE:
        bonus = _bonus(m, role, score, estimate)
        if bonus == -math.inf:
            return
        item = create(m)
        if item == NONE:
            return
        m.bonus[item], m.pushed = bonus, m.pushed + 1
        m.goal, is_new = item if tag == m.goal_tag else m.goal, True
    if role == UNWEIGHTED:
        if is_new:
            push(m, item, FIRST)
    elif m.recording:
        # Pruning takes away a dropped item's edges.
        is_new = m.first_edge[item] == NONE
        _write_edge(m, edge)
        m.edges[edge], m.first_edge[item], m.edge_top = m.first_edge[item], edge, edge + 1 + m.clause_length[clause]
        if m.is_evaluated:
            m.stale |= m.low[item]
        if is_new:
            push(m, item, m.bonus[item] if -m.bonus[item] > m.level else FIRST)
    else:
        gain, margin = m.sign * (score - m.values[item]), 0 if m.user_times else TIE * (10 + abs(score))
        if is_new or gain > margin:
            _improve(m, item, role, score)
        elif gain >= -margin and (m.clause_advances[clause] or not m.state[item] & POPPED):
            _write_edge(m, edge)
            if precedes(m, edge, m.best_edge[item]):
                _write_edge(m, m.best_edge[item])


@inline
def _improve(m: Any, item: int, role: int, score: float) -> None:
    if m.state[item] & POPPED and not m.reopens:
        m.ignored += 1
        return
    if m.best_edge[item] == NONE:
        m.best_edge[item], m.edge_top = m.edge_top, m.edge_top + 1 + m.way_length
    _write_edge(m, m.best_edge[item])
    m.values[item] = score
    by_user = m.order == BY_PRIORITY and role == ORDERED
    push(m, item, _ask_user(m, score) if by_user else m.sign * score + m.bonus[item])


@helper
def pop(m: Any) -> int:
    """The next item to draw conclusions from, negated if that has been done before; or NONE, with a status."""
    while m.adopted < m.given:
        record: int = m.adopted
        m.adopted = record + 1
        if m.tag_role[m.records[record * m.stride + KEY]] == FACT:
            return record
    while m.released:
        m.released -= 1
        push(m, m.listed[m.released], FIRST)
    while m.heap_size:
        if m.recording and m.heap_priority[0] < FIRST:
            _list_level(m)
            return NONE
        item = _take_first(m)
        state = m.state[item]
        if state & QUEUED:
            m.state[item], m.popped = POPPED, m.popped + 1
            if item == m.goal and m.stops:
                break
            return -item if state & POPPED else item
    m.status = m.status or FINISHED
    return NONE


@inline
def _list_level(m: Any) -> None:
    """Hands the lowest level's items to Python, which releases those that survive."""
    priority, m.listed_count = m.heap_priority[0], 0
    while m.heap_size and m.heap_priority[0] == priority:
        m.listed[m.listed_count] = _take_first(m)
        m.listed_count += 1
    m.level, m.status = -priority, PAUSED


@helper
def enter_given(m: Any) -> None:
    """Completes the records that Python has written, and makes the terms and the mask among them findable."""
    for record in range(m.entered, m.given):
        at = record * m.stride
        m.records[at + CHAIN] = -1
        if m.tag_role[m.records[at + KEY]] == FACT:
            m.first_edge[record] = m.best_edge[record] = m.low[record] = 0
        else:
            for place in range(m.tag_length[m.records[at + KEY]]):
                keep_rolled()
                m.key[place] = m.records[at + KEY + place]
            find(m)
            m.records[at + CHAIN], m.records[at + CODE] = NONE, m.code
            link(m, record)
    m.entered = m.given


@helper
def list_proof(m: Any) -> None:
    """Lists the records that the best ways of those already listed need, each once."""
    done = 0
    while done < m.listed_count:
        edge, done = m.best_edge[m.listed[done]], done + 1
        for place in range(edge + 2, edge + 1 + m.clause_length[m.edges[edge + 1]]):
            premise = m.edges[place]
            if premise >= m.first_record and m.best_edge[premise] != NONE and m.low[premise] >= 0:
                m.listed[m.listed_count], m.low[premise] = premise, -1
                m.listed_count += 1

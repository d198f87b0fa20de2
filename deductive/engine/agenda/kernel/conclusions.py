"""Enters the conclusions that the joins draw into the chart, and pushes their items.

A join writes each conclusion as a *draft*, and drafts are entered in batches. If `m.recording`, every hyperedge is
kept, and `sums.py` finds the values later. If not, each item keeps only its best hyperedge so far, and its score.
"""

import math
from typing import Any

from deductive.engine.agenda.kernel.priorities import BY_CHART, BY_PRIORITY, ask_user, bonus_of, chart_estimate
from deductive.engine.agenda.kernel.queue import FIRST, ORDERED, POPPED, UNWEIGHTED, push
from deductive.engine.agenda.kernel.records import (
    CODE,
    FUNCTION_FAILED,
    NO_EDGES,
    NONE,
    bucket_of,
    create,
    find,
    find_hashed,
    hash_of,
    precedes,
)
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.scalars import call, prefetch
from deductive.engine.jit.tolerances import TIE

MOST_DRAFTS = 64


@helper
def compute(m: Any, function: int) -> int:
    """Calls a rule's function on the numbers in `m.key`. If it fails, they are kept for the error message."""
    if not m.status and call(m.functions[function], m.key, 0, m.key, 0):
        m.status, m.culprit = FUNCTION_FAILED, function
        for place in range(m.stride):
            m.failure[place] = m.key[place]
    result: int = m.key[0]
    return result


@inline
def derive(m: Any, score: float) -> None:
    """Completes the draft that a join has just written, and enters the batch if it is full."""
    m.draft_scores[m.draft_count], m.draft_count = score, m.draft_count + 1
    if m.draft_count == MOST_DRAFTS:
        take_drafts(m)


@helper
def take_drafts(m: Any) -> None:
    """Enters all the drafts into the chart.

    A large chart does not fit in the cache. So each stage runs over the whole batch, and prefetches what the next
    needs: the estimates, then the buckets, then the records.
    """
    drafts, stride, count = m.drafts, m.stride + m.hyperedge_length, m.draft_count
    m.work, m.draft_count = m.work + count, 0
    for draft in range(count):
        keep_rolled()
        tag = drafts[draft * stride]
        is_estimated = m.order == BY_CHART and m.tag_role[tag] == ORDERED and tag != m.goal_tag
        m.draft_estimates[draft] = chart_estimate(m, draft * stride) if is_estimated else 0.0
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
    """Notes that the hyperedge at hand proves the key at hand, and pushes the item if it is new or improved."""
    tag, clause, edge = m.key[0], m.key[m.stride], m.edge_top
    if edge + 2 * m.hyperedge_length >= m.edge_capacity:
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
        bonus = bonus_of(m, role, score, estimate)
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
        # Pruning takes away a dropped item's edges, so one that is proved again counts as new.
        is_new = m.first_edge[item] == NONE
        _write_edge(m, edge)
        m.edges[edge], m.first_edge[item], m.edge_top = m.first_edge[item], edge, edge + 1 + m.clause_length[clause]
        if m.is_evaluated:
            m.stale |= m.low[item]
        if is_new:
            # An item waits for pruning unless its level, which is minus its bonus, has been pruned already.
            push(m, item, m.bonus[item] if -m.bonus[item] > m.level else FIRST)
    else:
        gain, margin = score - m.values[item], TIE * (10 + abs(score))
        if m.user_times and not is_new:
            gain, margin = _user_gain(m, item, score), 0
        if is_new or gain > margin:
            _improve(m, item, role, score)
        elif gain >= -margin and (m.clause_acyclic[clause] or not m.state[item] & POPPED):
            # A tie. The hyperedge is written into free space, to be compared with the best one.
            _write_edge(m, edge)
            if precedes(m, edge, m.best_edge[item]):
                _write_edge(m, m.best_edge[item])


@inline
def _improve(m: Any, item: int, role: int, score: float) -> None:
    """Makes the hyperedge at hand the item's best, and pushes the item with its new score."""
    if m.state[item] & POPPED and not m.reopens:
        m.ignored += 1
        return
    if m.best_edge[item] == NONE:
        m.best_edge[item], m.edge_top = m.edge_top, m.edge_top + 1 + m.hyperedge_length
    _write_edge(m, m.best_edge[item])
    m.values[item] = score
    by_user = m.order == BY_PRIORITY and role == ORDERED
    push(m, item, ask_user(m, score) if by_user else m.sign * score + m.bonus[item])


@inline
def _write_edge(m: Any, edge: int) -> None:
    """Stores the hyperedge at hand at this place in `edges`."""
    for place in range(m.clause_length[m.key[m.stride]]):
        keep_rolled()
        m.edges[edge + 1 + place] = m.key[m.stride + place]


@helper
def _user_product(m: Any) -> float:
    """Returns the value of the hyperedge at hand, by the times of a user's semiring."""
    m.scratch[0] = m.values[m.key[m.stride]]
    for premise in range(1, m.clause_length[m.key[m.stride]]):
        if call(m.user_times, m.scratch, 0, m.values, m.key[m.stride + premise]):
            m.status, m.culprit = FUNCTION_FAILED, -1
    product: float = m.scratch[0]
    return product


@helper
def _user_gain(m: Any, item: int, score: float) -> float:
    """Returns 1 if the user's plus prefers the score to the item's, 0 if they are equal, and otherwise -1."""
    m.scratch[0] = score
    if call(m.user_plus, m.scratch, 0, m.values, item):
        m.status, m.culprit = FUNCTION_FAILED, -1
    if m.scratch[0] != m.values[item]:
        return 1.0
    return 0.0 if score == m.values[item] else -1.0


@helper
def list_proof(m: Any) -> None:
    """Extends `listed` with all that its records' best hyperedges need. A `low` of -1 marks those listed."""
    done = 0
    while done < m.listed_count:
        edge, done = m.best_edge[m.listed[done]], done + 1
        for place in range(edge + 2, edge + 1 + m.clause_length[m.edges[edge + 1]]):
            premise = m.edges[place]
            if premise >= m.first_record and m.best_edge[premise] != NONE and m.low[premise] >= 0:
                m.listed[m.listed_count], m.low[premise] = premise, -1
                m.listed_count += 1

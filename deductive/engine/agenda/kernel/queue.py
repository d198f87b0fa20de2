"""The agenda itself: a priority queue that says which item is popped next."""

from typing import Any

from deductive.engine.agenda.kernel.records import (
    CHAIN,
    CODE,
    FINISHED,
    KEY,
    NO_RECORDS,
    NONE,
    PAUSED,
    find,
    link,
)
from deductive.engine.jit.compiling import helper, inline, keep_rolled

# The role of a tag says how its records are queued:
#   FACT: a problem's facts, which are popped before any item and never enter the heap.
#   LOOKED_UP: terms and the mask, which are never popped.
#   ORDERED: items that are popped in the strategy's order.
#   EAGER: items that are popped before all ORDERED ones.
#   UNWEIGHTED: items that serve as filters. They have no value, and are popped early too.
#   WAITS: items that are not popped until their cell has been pruned.
FACT, LOOKED_UP, ORDERED, EAGER, UNWEIGHTED, WAITS = range(6)
# The bits of an item's `state`. One that has improved since it was popped has both.
QUEUED, POPPED = 1, 2
# Added to the priority of an item that goes first. Scores still tell those apart.
FIRST = 2.0**40
# A kernel returns to Python after this many hyperedges, so that Ctrl-C is heard.
HYPEREDGES_PER_CALL = 2_000_000

# An event is an item that was pushed, or its negative if it was popped; its score; and its priority.
EVENT_FIELDS = 3


@inline
def _note(m: Any, item: int, priority: float) -> None:
    """Records a push or a pop for a trace, while there is room."""
    if m.event_count < m.event_capacity:
        at, m.event_count = m.event_count * EVENT_FIELDS, m.event_count + 1
        m.events[at], m.events[at + 1], m.events[at + 2] = item, m.values[abs(item)], priority


@helper
def push(m: Any, item: int, priority: float) -> None:
    """Adds an item to the heap. An item that improves is added again, and `pop` skips its outdated entries."""
    _note(m, item, priority)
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
    """Removes the heap's entry of highest priority, and returns its item."""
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


@helper
def pop(m: Any) -> int:
    """Returns the next fact or item to draw conclusions from, negated if it was popped before.

    It returns NONE, and sets a status, when the search is over or a level must be pruned.
    """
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
        priority, item = m.heap_priority[0], _take_first(m)
        state = m.state[item]
        if state & QUEUED:
            m.state[item], m.popped = POPPED, m.popped + 1
            _note(m, -item, priority)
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

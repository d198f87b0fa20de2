"""The agenda's memory, and its records: items, facts and nested terms, each found by its fields or by an index.

Everything that has a value is a *node*: first the clauses' weights, then the fixed facts, then the records.
"""

from typing import Any

import numpy as np

from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.header import Schema
from deductive.engine.jit.scalars import mix

ARRAYS: dict[str, Any] = {
    # By tag, which is the number of a relation or a constructor.
    "tag_length": np.int64,  # of a key: the tag and the fields
    "tag_role": np.int8,
    "tag_labels": np.int64,  # a bit for each place of the key that holds a label
    "tag_level": np.int64,  # `stride` coefficients, under pruning
    # By clause.
    "clause_length": np.int64,  # of a way: the clause and its premises
    "clause_masked": np.int8,
    "clause_rank": np.int64,  # in a tie, the lower wins
    "clause_advances": np.int8,  # whether it is known to be on no cycle
    # The fixed inputs, sorted by bucket once for each way of looking them up.
    "tables": np.int64,  # for each: its first bucket and its shift
    "table_buckets": np.int64,
    "table_rows": np.int64,  # a node, and then its fields
    "constants": np.int64,
    "functions": np.int64,
    "sizes": np.int64,
    # By node.
    "records": np.int64,
    "values": np.float64,  # `value_words` numbers each
    "bonus": np.float64,  # priority less score
    "state": np.int8,
    "first_edge": np.int32,
    "best_edge": np.int32,  # of a term: its label
    "low": np.int32,
    # An edge is the next edge of its conclusion, and then a way.
    "edges": np.int32,
    "buckets": np.int32,
    "index_buckets": np.int32,
    "entries": np.int64,  # ENTRY_FIELDS each
    "term_of": np.int32,  # by sort and given label
    "heap_priority": np.float64,
    "heap_item": np.int32,
    "frames": np.int32,
    "pending": np.int32,
    "listed": np.int32,
    "events": np.float64,  # for a trace: EVENT_FIELDS each
    # What is at hand.
    "key": np.int64,  # and, from `stride` on, a way
    # Conclusions that wait to be taken note of, each like `key`.
    "drafts": np.int64,
    "draft_scores": np.float64,
    "draft_estimates": np.float64,
    "draft_codes": np.int64,
    "draft_numbers": np.int64,
    "numbers": np.float64,  # for a user's priority
    "judged": np.float64,  # for a user's filter: each listed item's merit, its cell's best, and its rank
    "failure": np.int64,
    "scratch": np.float64,
    # An estimate, which lies in a dense chart.
    "estimate_forms": np.int64,  # by tag: ESTIMATE_FIELDS numbers, and then three for each field
    "estimate_classes": np.int64,
    "estimate_rows": np.int32,
    "estimate_cells": np.int64,
    "estimate_start": np.int32,
    "estimate_lanes": np.int32,
    "estimate_where": np.int32,
    "estimate_values": np.float32,
}
INTEGERS = """
    stride value_words first_record count capacity entered given adopted code shift label_base
    entry_count entry_capacity index_shift
    edge_top edge_capacity hyperedge_length heap_size heap_capacity status culprit work stale seeded tracing clipped
    draft_count is_evaluated event_count event_capacity
    recording masked mask_tag order reopens stops goal_tag goal level released listed_count pushed popped ignored
    user_priority user_plus user_times estimate_batch estimate_problem
    kind selective counting next_root depth pending_count cycle_start sweeps pause_at
"""
AGENDA = Schema("agenda", ARRAYS, INTEGERS, "sign cycle_value slack magnitude")

NONE = 0
# A record is the next in its bucket, its hash code, and its key.
CHAIN, CODE, KEY = range(3)
# An index's entry is a hash code, and the next entry in its bucket with its record.
ENTRY_FIELDS = 2
INDEX_BITS = 16
# Why a kernel has stopped.
WORKING, FINISHED, PAUSED, NO_RECORDS, NO_EDGES, TOO_LARGE, FUNCTION_FAILED, PRIORITY_FAILED = range(8)


@inline
def bucket_of(code: int, shift: int) -> int:
    return (code >> shift) & ((1 << (64 - shift)) - 1)


@inline
def hash_of(m: Any, keys: Any, start: int) -> int:
    code = 0
    for place in range(start, start + m.tag_length[keys[start]]):
        keep_rolled()
        code = mix(code, keys[place])
    return code


@helper
def find(m: Any) -> int:
    """The record that has the key at hand. Leaves that key's hash code in `code`."""
    return find_hashed(m, hash_of(m, m.key, 0))


@inline
def find_hashed(m: Any, code: int) -> int:
    key, records, stride, length, m.code = m.key, m.records, m.stride, m.tag_length[m.key[0]], code
    record: int = m.buckets[bucket_of(code, m.shift)]
    while record != NONE:
        at = record * stride
        if records[at + CODE] == code:
            differences = 0
            for place in range(length):
                keep_rolled()
                differences |= records[at + KEY + place] ^ key[place]
            if differences == 0:
                break
        record = records[at + CHAIN]
    return record


@helper
def link(m: Any, record: int) -> None:
    """Lets `find` find a record, and keeps the buckets mostly empty."""
    records, buckets, first = m.records, m.buckets, record
    if 2 * (record - m.first_record) >> (64 - m.shift):
        while 2 * (record - m.first_record) >> (64 - m.shift):
            m.shift -= 2
        for bucket in range(1 << (64 - m.shift)):
            buckets[bucket] = NONE
        first = m.first_record
    for each in range(first, record + 1):
        # Facts are found through indexes alone, and have no code.
        if records[each * m.stride + CHAIN] >= 0:
            bucket = bucket_of(records[each * m.stride + CODE], m.shift)
            records[each * m.stride + CHAIN], buckets[bucket] = buckets[bucket], each


@helper
def create(m: Any) -> int:
    """A record for the key that `find` has just missed, or NONE if there is no room."""
    record: int = m.count
    if record >= m.capacity:
        m.status, m.culprit = NO_RECORDS, m.key[0]
        return NONE
    m.count = record + 1
    at = record * m.stride
    m.records[at + CHAIN], m.records[at + CODE] = NONE, m.code
    for place in range(m.tag_length[m.key[0]]):
        keep_rolled()
        m.records[at + KEY + place] = m.key[place]
    m.first_edge[record] = m.best_edge[record] = m.low[record] = m.state[record] = 0
    link(m, record)
    return record


@helper
def build_term(m: Any) -> int:
    """The label of the nested term that has the key at hand."""
    record = find(m)
    if record == NONE:
        record = create(m)
        m.best_edge[record] = m.label_base + record
    label: int = m.best_edge[record]
    return label


@inline
def term_at(m: Any, sort: int, label: int) -> int:
    """Where a label's key is. That of a label which is not nested has no constructor's tag."""
    record: int = label - m.label_base if label >= m.label_base else m.term_of[sort * m.label_base + label]
    at: int = record * m.stride + KEY
    return at


@inline
def index_code(index: int, code: int) -> int:
    """All indexes share their buckets, so a code says exactly whose it is."""
    mixed: int = mix(code, index)
    return mixed & -(1 << INDEX_BITS) | index


@helper
def add_entry(m: Any, code: int, record: int) -> None:
    entries, buckets, last = m.entries, m.index_buckets, m.entry_count + 1
    if last >= m.entry_capacity:
        m.status, m.culprit = NO_RECORDS, m.records[record * m.stride + KEY]
        return
    m.entry_count = first = last
    entries[last * ENTRY_FIELDS], entries[last * ENTRY_FIELDS + 1] = code, record
    if 2 * last >> (64 - m.index_shift):
        m.index_shift, first = m.index_shift - 2, 1
        for bucket in range(1 << (64 - m.index_shift)):
            buckets[bucket] = NONE
    for entry in range(first, last + 1):
        at = entry * ENTRY_FIELDS
        bucket = bucket_of(entries[at], m.index_shift)
        entries[at + 1], buckets[bucket] = buckets[bucket] << 32 | entries[at + 1] & 0xFFFFFFFF, entry


@inline
def first_entry(m: Any, code: int) -> int:
    entry: int = m.index_buckets[bucket_of(code, m.index_shift)]
    return entry


@inline
def read_entry(m: Any, entry: int, code: int) -> tuple[int, int]:
    """The entry's record, or NONE if it has another code; and the next entry."""
    both = m.entries[entry * ENTRY_FIELDS + 1]
    return both & 0xFFFFFFFF if m.entries[entry * ENTRY_FIELDS] == code else NONE, both >> 32


@inline
def table_range(m: Any, table: int, code: int) -> tuple[int, int]:
    """Where the rows of a fixed input begin and end that may have this code."""
    bucket = m.tables[2 * table] + bucket_of(code, m.tables[2 * table + 1])
    return m.table_buckets[bucket], m.table_buckets[bucket + 1]


@helper
def precedes(m: Any, first: int, second: int) -> bool:
    """Which of two edges wins a tie: by clause, then by their premises' labels, then by their positions."""
    edges, records = m.edges, m.records
    if edges[first + 1] != edges[second + 1]:
        return bool(m.clause_rank[edges[first + 1]] < m.clause_rank[edges[second + 1]])
    for wanted in (1, 0):
        for premise in range(2, 1 + m.clause_length[edges[first + 1]]):
            a, b = edges[first + premise] * m.stride + KEY, edges[second + premise] * m.stride + KEY
            if edges[first + premise] < m.first_record:
                continue
            for place in range(1, m.tag_length[records[a]]):
                keep_rolled()
                if m.tag_labels[records[a]] >> place & 1 == wanted and records[a + place] != records[b + place]:
                    return bool(records[a + place] < records[b + place])
    return False

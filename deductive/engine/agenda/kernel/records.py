"""The agenda's memory, called `m` in all kernels, and the hash tables that find records in it.

A *record* stores an item, one of a problem's facts, or a nested term. Its *key* is a *tag*, which numbers its relation
or constructor, and then its fields. A *clause* is a rule, or a piece of a folded rule. Everything that has a value is a
numbered *node*: first the clauses, then the fixed facts, then the records. So a hyperedge is a list of nodes, a clause
and its premises, and its value is their product. An *edge* is the place in `edges` where a hyperedge is stored.

The key and the hyperedge "at hand" are those in `m.key`, through which these functions take their arguments.
"""

from typing import Any

import numpy as np

from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.header import Schema
from deductive.engine.jit.scalars import mix

ARRAYS: dict[str, Any] = {
    # By tag, which is the number of a relation or a constructor.
    "tag_length": np.int64,  # of a key: the tag and the fields
    "tag_role": np.int8,  # how its records are queued: see queue.py
    "tag_labels": np.int64,  # a bit for each place of the key that holds a label
    "tag_level": np.int64,  # under pruning, `stride` coefficients that give an item's level from its key
    # By clause.
    "clause_length": np.int64,  # of its hyperedges: the clause and its premises
    "clause_masked": np.int8,  # whether a problem's mask must allow its conclusions
    "clause_rank": np.int64,  # in a tie, the lower wins
    "clause_acyclic": np.int8,  # whether it is known to be on no cycle
    # The fixed inputs, sorted by bucket once for each of their indexes.
    "tables": np.int64,  # for each: its first bucket and its shift
    "table_buckets": np.int64,
    "table_rows": np.int64,  # a node, and then its fields
    # What the generated joins refer to by number: see `Source`.
    "constants": np.int64,
    "functions": np.int64,  # addresses
    "sizes": np.int64,
    # By node.
    "records": np.int64,  # `stride` integers each
    "values": np.float64,  # `value_words` numbers each
    "bonus": np.float64,  # what is added to an item's score to give its priority
    "state": np.int8,  # the bits QUEUED and POPPED
    "first_edge": np.int32,  # when recording, the latest edge, which begins the chain of them all
    "best_edge": np.int32,  # for a term, its label instead
    "low": np.int32,  # how far its evaluation has come: see sums.py
    # Each edge is the next edge that has the same conclusion, and then a hyperedge.
    "edges": np.int32,
    # The hash table of the records by key, and the one that all the joins' indexes share.
    "buckets": np.int32,
    "index_buckets": np.int32,
    "entries": np.int64,  # of the indexes: ENTRY_FIELDS each
    "term_of": np.int32,  # by sort and label of an input: its record, if it is a nested term
    # The agenda, a binary heap with the highest priority first.
    "heap_priority": np.float64,
    "heap_item": np.int32,
    # The two stacks of Tarjan's algorithm.
    "frames": np.int32,
    "pending": np.int32,
    "listed": np.int32,  # records that Python hands to a kernel, or a kernel to Python
    "events": np.float64,  # for a trace: EVENT_FIELDS each
    # The key at hand.
    "key": np.int64,  # and, from `stride` on, the hyperedge at hand
    # Conclusions that the joins have drawn and that are yet to enter the chart, each laid out like `key`.
    "drafts": np.int64,
    "draft_scores": np.float64,
    "draft_estimates": np.float64,
    "draft_codes": np.int64,  # hash codes
    "draft_numbers": np.int64,  # the drafts that their estimates do not rule out
    "numbers": np.float64,  # the arguments and the result of a strategy's function: see priorities.py
    "judged": np.float64,  # for a user's filter: each listed item's merit, its cell's best, and its rank
    "failure": np.int64,  # the key on which a user's function failed
    "scratch": np.float64,  # a few values, for a semiring's operations
    # For A*: the outside scores of a coarse dense chart, and how an item's is found there.
    "estimate_forms": np.int64,  # by tag: ESTIMATE_FIELDS numbers, and then three for each field
    "estimate_classes": np.int64,
    "estimate_rows": np.int32,
    "estimate_cells": np.int64,
    "estimate_start": np.int32,
    "estimate_lanes": np.int32,
    "estimate_where": np.int32,
    "estimate_values": np.float32,
}
INTEGERS = [
    # Layout. The records begin at the node `first_record`. A built term's label is `label_base` plus its record.
    "stride value_words first_record",
    # The nodes in use, and the room for them.
    "count capacity",
    # Python has written the records below `given`. Those below `entered` are complete, and below `adopted` popped.
    "entered given adopted",
    # The hash code of the key at hand. A code shifted right by `shift` or `index_shift` gives its bucket.
    "code shift label_base entry_count entry_capacity index_shift",
    "edge_top edge_capacity hyperedge_length heap_size heap_capacity",
    # Why the kernel stopped; the tag or function at fault; and the hyperedges handled in this call.
    "status culprit work",
    # Flags: an evaluated item has changed; the clauses that need no trigger have been applied; this call only lists a
    # proof; a conclusion lay beyond the last position.
    "stale seeded lists_proof clipped",
    "draft_count is_evaluated event_count event_capacity",
    # The kind of search. `order` is one of those in priorities.py. With `reopens`, a popped item that improves is
    # pushed again; with `stops`, the search ends when the goal is popped.
    "recording masked mask_tag order reopens stops goal_tag",
    # The goal's record; the last level that was pruned; and how many of the listed records are yet to be pushed again.
    "goal level released listed_count",
    # Counts of items, and of the improvements that came too late for a search that does not reopen.
    "pushed popped ignored",
    # The addresses of a user's functions, or 0; the size of the coarse chart's batch, and this problem's place in it.
    "user_priority user_plus user_times estimate_batch estimate_problem",
    # The arithmetic and the progress of an evaluation: see sums.py.
    "kind selective counting next_root depth pending_count cycle_start sweeps pause_at",
]
# `sign` is -1 if lower scores are better. `cycle_value` is what an item on a cycle gets when proofs are counted.
# `slack` and `magnitude` bound the rounding of the A* estimates.
AGENDA = Schema("agenda", ARRAYS, " ".join(INTEGERS), "sign cycle_value slack magnitude")

# Stands for no record, no edge and no entry.
NONE = 0
# A record holds the next record in its bucket, its hash code, and its key.
CHAIN, CODE, KEY = range(3)
# An index's entry is a hash code, and an integer with the next entry in its bucket (high half) and its record (low).
ENTRY_FIELDS = 2
# So many low bits of an entry's code are the number of its index.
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
    """Returns the record that has the key at hand, or NONE. Leaves that key's hash code in `m.code`."""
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
    """Adds a record to the hash table. Once that is half full, it is enlarged and all records are added again."""
    records, buckets, first = m.records, m.buckets, record
    if 2 * (record - m.first_record) >> (64 - m.shift):
        while 2 * (record - m.first_record) >> (64 - m.shift):
            m.shift -= 2
        for bucket in range(1 << (64 - m.shift)):
            buckets[bucket] = NONE
        first = m.first_record
    for linked in range(first, record + 1):
        # Facts are found through indexes alone, and have no code.
        if records[linked * m.stride + CHAIN] >= 0:
            bucket = bucket_of(records[linked * m.stride + CODE], m.shift)
            records[linked * m.stride + CHAIN], buckets[bucket] = buckets[bucket], linked


@helper
def create(m: Any) -> int:
    """Makes a record for the key that `find` has just missed. Returns NONE, with a status, if there is no room."""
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
    """Returns the label of the nested term that has the key at hand, and interns the term if it is new."""
    record = find(m)
    if record == NONE:
        record = create(m)
        m.best_edge[record] = m.label_base + record
    label: int = m.best_edge[record]
    return label


@inline
def term_at(m: Any, sort: int, label: int) -> int:
    """Returns where a label's key is in `records`. For a label that is not nested, the tag there is -1."""
    record: int = label - m.label_base if label >= m.label_base else m.term_of[sort * m.label_base + label]
    at: int = record * m.stride + KEY
    return at


@inline
def index_code(index: int, code: int) -> int:
    """Returns a key's code in one index. All indexes share their buckets, so the code includes the index's number."""
    mixed: int = mix(code, index)
    return mixed & -(1 << INDEX_BITS) | index


@helper
def add_entry(m: Any, code: int, record: int) -> None:
    """Adds a record to an index under this code. Once the table is half full, it is enlarged and filled again."""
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
    """Returns the entry's record, or NONE if it has another code; and the next entry in the bucket."""
    both = m.entries[entry * ENTRY_FIELDS + 1]
    return both & 0xFFFFFFFF if m.entries[entry * ENTRY_FIELDS] == code else NONE, both >> 32


@inline
def table_range(m: Any, table: int, code: int) -> tuple[int, int]:
    """Returns where, in `table_rows`, the rows of a fixed input that may have this code begin and end."""
    bucket = m.tables[2 * table] + bucket_of(code, m.tables[2 * table + 1])
    return m.table_buckets[bucket], m.table_buckets[bucket + 1]


@helper
def precedes(m: Any, first: int, second: int) -> bool:
    """Says whether the first edge wins a tie: by clause, then by the premises' labels, then by their positions."""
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

"""The fields of a dense kernel's memory."""

from typing import Any

import numpy as np

from deductive.engine.dense.kernel.packed import FOREST_ARRAYS
from deductive.engine.jit.arithmetic import PLAIN32
from deductive.engine.jit.header import VALUES, Schema

ARRAYS: dict[str, Any] = {
    # The steps' tables. A group is the entries of a step that have the same operand rows.
    "step_groups": np.int32,  # the first group of each step
    "step_lowest": np.int64,  # the exponent of its smallest weight
    "group_rows": np.int32,  # `arity` operand rows for each group
    "group_lead": np.int32,  # the one of them that the groups are sorted by
    "group_skip": np.int32,  # the next group with another lead
    "group_entries": np.int32,
    "entry_head": np.int32,
    "entry_filter": np.int32,  # the row without which the head is not needed
    "entry_weight": VALUES,
    # The same entries by step and head row, for steps that sum over no position and for reading back.
    "step_hyperedges": np.int32,  # plus a head row: its place in `row_hyperedges`
    "row_hyperedges": np.int32,
    "hyperedge_head": np.int32,
    "hyperedge_filter": np.int32,
    "step_first_hyperedge": np.int32,
    "hyperedge_rows": np.int32,
    "hyperedge_weight": VALUES,
    "hyperedge_exact": np.float64,
    "hyperedge_cyclic": np.int8,
    # Each store's closure, as updates to make in order.
    "store_updates": np.int32,
    "update_target": np.int32,
    "update_source": np.int32,
    "update_weight": VALUES,
    "update_lowest": np.int64,  # by store
    # The chart's shape.
    "sizes": np.int64,
    "stores": np.int64,  # STORE_FIELDS numbers for each store
    "strides": np.int64,  # `coordinates` for each store
    "slab_store": np.int32,
    "slab_cells": np.int64,  # plus a row: its place in `where`
    "slab_coordinates": np.int32,
    "slab_start": np.int32,  # its first lane
    "slab_lanes": np.int32,
    # The chart. `where` has each row's address, or 0; a row has each lane's problems side by side.
    "where": np.int32,
    "values": VALUES,
    "first_level": np.int32,  # by row: the levels between which it is live
    "last_level": np.int32,
    "level_exponent": np.int64,  # by level, in a scaled arithmetic
    "level_high": np.int64,
    "level_low": np.int64,
    # The live ways of the group at hand.
    "addresses": np.int64,
    "hyperedge_lanes": np.int64,  # where each begins and ends, if they differ
    "factors": VALUES,
    "shared_factors": VALUES,  # by the summed position: what every group's way there would have
    "picks": np.int64,  # by a selector's row: where the row that goes with it is
    # The axioms' tables, a batch's facts, and the slab, row and offset of each item that its masks allow.
    "axioms": np.int64,
    "table_starts": np.int64,
    "table_rows": np.int32,
    "table_logs": np.float64,
    "table_values": VALUES,
    "fact_sources": np.int64,
    "fact_numbers": np.int64,
    "fact_logs": np.float64,
    "fact_values": VALUES,
    "masks": np.int64,
    "mask_rows": np.int32,  # by row: the one whose mask serves it
    "choices": np.uint32,  # by axiom and place: the one row that is live there
    "users": np.float64,  # a user's semiring, which `modulus` points to
    "exact_facts": np.float64,  # by address, less `rows_at`
    # What was placed where, NOTE_FIELDS numbers for each fact and table entry.
    "notes": np.int64,
    "latest_note": np.int64,  # by address, less `rows_at`
    # The backward pass.
    "outside": VALUES,
    "entering": np.int32,  # like `where`
    "needed": np.int8,  # whether a row is in some proof
    "entry_counts": VALUES,  # a vector for each
    "table_counts": VALUES,
    "fact_counts": VALUES,
    # An answer to Python.
    "found_scores": np.float64,
    "found_hyperedges": np.int64,
    "found_places": np.int32,
    # Pruning.
    "row_role": np.int8,
    "candidates": np.int32,
    "contenders": np.int32,
    "contender_merit": np.float64,
    "passed": np.int64,
    "cell_items": PLAIN32,
    "cell_sieve": PLAIN32,
    "cell_threshold": np.float64,
    "cell_ranks": np.float64,
    "pruned": np.int64,  # by problem
    # Estimates.
    "estimate_prior": np.float32,
    "estimate_tables": PLAIN32,  # by tile, factor, context and label
    "estimates": PLAIN32,  # by label, end and place
    "estimate_block": PLAIN32,
    "estimate_ready": np.int8,
    "estimate_shift": np.int32,  # by slab and end: the place of the first lane
    "end_factors": np.int32,
    "factor_words": np.int64,  # plus a place: the factor's word there in `context_words`
    "context_words": np.int32,
    "factor_link": np.int64,  # plus a word: its entry in `link_starts`
    "link_starts": np.int32,
    "link_contexts": np.int32,
    "link_weights": np.float32,
    # Reading back.
    "nodes": np.int32,
    "edges": np.int32,
    "node_value": np.float64,
    "node_table": np.int32,
    "order": np.int32,
    "order_starts": np.int32,
    "pending": np.int32,
    # Harvesting a forest. A node waits in the bucket of its slab's rank and its row's.
    **FOREST_ARRAYS,
    "node_key": np.int64,
    "node_address": np.int32,
    "node_probability": np.float64,
    "node_log": np.float64,
    "node_at": np.int32,  # by address; it need not be cleared, as `node_address` confirms it
    "next_waiting": np.int32,
    "buckets": np.int32,
    "slab_rank": np.int32,
    "row_rank": np.int32,
    "hyperedge_operands": np.int8,
    "heaviest_hyperedges": np.int32,  # those of each step and row, by weight
}
INTEGERS = """
    arity coordinates batch top stage levels_done work unreliable product_at rows_at
    axiom_count axiom_stride choice_stride mask_count row_count level_count fact_cells item_cells all_cells rough
    slab_count
    kept_offset scratch_at keep ranking masked estimating estimate_places context_count
    problem capacity node_stride node_count edge_count next_node roots listed_roots greedy overflow
    noting note_count use_count counting candidate_offset
    wanted wanted_levels sorting found_count found_capacity hyperedge_count bucket bucket_count node_capacity
"""
FLOATS = "lowest_log highest_log log_ratio slack magnitude threshold least least_probability unseen"

# Where a store's rows, levels and slabs begin and how many there are; and what turns coordinates into them.
(FIRST_ROW, ROWS, LOWEST_LEVEL, HIGHEST_LEVEL, FIRST_SLAB, LEVEL_SLABS, SLAB_ORIGIN, CELL_ORIGIN, LEVEL_ORIGIN) = range(
    9
)
STORE_FIELDS = 9

CHART = Schema("chart", ARRAYS, INTEGERS, FLOATS)

"""Starts the forward pass: clears the chart, and places the axioms that a batch's facts prove.

A fact's positions give a slab and a lane. Its labels give a *key*, which selects entries of the axiom's table; for a
word, those are its tags in the lexicon. Each entry names a row, which gets the fact's weight times the entry's.
"""

import math
from typing import Any

import numpy as np

from deductive.engine.dense.kernel.memory import LEVEL_ORIGIN, STORE_FIELDS, Forward
from deductive.engine.dense.kernel.rows import row_at
from deductive.engine.dense.kernel.scaling import EMPTY
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.lanes import add_one, ones, store, stored_value, zeros

# The record of an axiom in `axioms`: where its keys begin in `table_starts` and how many there are, how many fields
# its facts have, and the constant terms of their slab and lane. From AXIOM_FIELDS on, each field of a fact has three
# numbers: its coefficients in the slab and in the lane, and the one value that it must have, or ABSENT.
TABLE, KEYS, ARITY, SLAB, LANE, AXIOM_FIELDS = range(6)
# The record of an axiom's facts in `fact_sources`:
# - COLUMNS_AT: where the fields of PERIOD facts begin in `fact_numbers`. COPIES problems all have facts with these
#   positions; or else each fact belongs to one problem, whose number is listed from OWNERS_AT on.
# - KEYS_AT: where their keys begin there, KEY_STRIDE apart from one copy to the next. ABSENT if all keys are 0.
# - LOGS_AT: where their weights begin in `fact_logs` and `fact_values`. ABSENT if all weights are one.
# - EXPONENT, LOWEST: in a scaled arithmetic, the power of two that the values lack, and the least stored exponent.
# - ONE_HOT: whether the facts are tokens, one at each position, whose rows are to be recorded in `choices`.
COLUMNS_AT, PERIOD, COPIES, OWNERS_AT, KEYS_AT, KEY_STRIDE, LOGS_AT, EXPONENT, LOWEST, ONE_HOT = range(10)
# Facts are placed only between these levels.
FIRST_LEVEL, LAST_LEVEL, SOURCE_FIELDS = range(10, 13)
# The record of a note: the address at which a fact was placed, the table entry that it met, its index in `fact_logs`,
# its number among the facts of all axioms and problems, and the previous note with the same address.
ADDRESS, ENTRY, WEIGHT, USE, PREVIOUS, NOTE_FIELDS = range(6)
ABSENT = -1
# Beyond any real level.
FAR_LEVEL = 1 << 30
# Sums of multiples of this are exact in float32, up to 2^16.
GRAIN = 2.0**-8


@inline
def _fill(array: Any, first: int, end: int, value: int) -> None:
    for at in range(first, end):
        array[at] = value


@helper
def place_facts(m: Forward) -> None:
    """Clears the chart, places all axioms, and marks in the twin rows the items that masks allow.

    Of `where`, only the parts for axioms and for pruning's copies are cleared here. `begin_level` clears the rest.
    """
    values, zero = m.values, zeros(m.values, 1)
    for at in range(0, m.product_at, m.width):
        keep_rolled()
        store(values, at, zero)
    _fill(m.where, 0, m.fact_cells, 0)
    _fill(m.where, m.item_cells, m.all_cells, 0)
    for row in range(m.row_count):
        m.first_level[row], m.last_level[row] = FAR_LEVEL, -FAR_LEVEL
    for level in range(m.level_count if m.scaled else 0):
        m.level_exponent[level], m.level_high[level], m.level_low[level] = EMPTY, EMPTY, -EMPTY
    for axiom in range(m.axiom_count):
        _place_axiom(m, axiom)
    for mask in range(0, m.mask_count * 3, 3):
        slab = m.masks[mask]
        at = row_at(m, slab, m.slab_cells[slab] + m.masks[mask + 1] + m.kept_offset) + m.masks[mask + 2]
        add_one(values, at, ones(zero))


@inline
def _place_axiom(m: Forward, axiom: int) -> None:
    """Places all the batch's facts for one axiom, whose number is also that of its store."""
    forms, sources, numbers = m.axioms, m.fact_sources, m.fact_numbers
    form, source = axiom * m.axiom_stride, axiom * SOURCE_FIELDS
    period, arity = sources[source + PERIOD], forms[form + ARITY]
    copies, one_hot = sources[source + COPIES], sources[source + ONE_HOT]
    logs_at, keys_at, owners_at = sources[source + LOGS_AT], sources[source + KEYS_AT], sources[source + OWNERS_AT]
    starts, table = m.table_starts, forms[form + TABLE]
    key_count, key_stride = forms[form + KEYS], sources[source + KEY_STRIDE]
    if one_hot:
        _fill(m.choices, axiom * m.choice_stride, (axiom + 1) * m.choice_stride, m.row_count)
    low, high, rough = m.lowest_log, m.highest_log, False
    for fact in range(period):
        slab, lane, matches = forms[form + SLAB], forms[form + LANE], True
        for field in range(arity):
            keep_rolled()
            position = numbers[sources[source + COLUMNS_AT] + fact * arity + field]
            at = form + AXIOM_FIELDS + 3 * field
            slab, lane = slab + position * forms[at], lane + position * forms[at + 1]
            matches &= forms[at + 2] == ABSENT or forms[at + 2] == position
        # A whole array of weights also has zeros for places that are not in the chart.
        if not 0 <= slab < m.slab_count:
            continue
        matches &= (
            sources[source + FIRST_LEVEL] <= m.slab_coordinates[slab * m.coordinates] <= sources[source + LAST_LEVEL]
        )
        start = (lane - m.slab_start[slab]) * m.batch + (
            0 if owners_at == ABSENT else numbers[owners_at + fact] * m.words
        )
        for copy in range(copies if matches else 0):
            keep_rolled()
            key = 0 if keys_at == ABSENT else numbers[keys_at + copy * key_stride + fact]
            weight_at = ABSENT if logs_at == ABSENT else logs_at + copy * period + fact
            log = 0.0 if weight_at == ABSENT else m.fact_logs[weight_at]
            if log > -math.inf and 0 <= key < key_count and starts[table + key] < starts[table + key + 1]:
                low, high, rough = min(low, log), max(high, log), rough | (np.floor(log / GRAIN) != log / GRAIN)
                first, end, use = starts[table + key], starts[table + key + 1], m.use_count + copy * period + fact
                _place(m, axiom, slab, start + copy * m.words, first, end, weight_at, use, log)
                if one_hot:
                    m.choices[axiom * m.choice_stride + start // m.words + copy] = m.table_rows[starts[table + key]]
    m.lowest_log, m.highest_log, m.rough = low, high, m.rough | rough
    m.use_count += copies * period


@inline
def _place(
    m: Forward, axiom: int, slab: int, offset: int, first: int, end: int, fact: int, use: int, log: float
) -> None:
    """Adds one fact's weight, times that of each table entry from `first` to `end`, at `offset` in the entry's row.

    `fact` is the index of the fact's weight, or ABSENT; `log` is that log weight; `use` is the fact's number in notes.
    """
    values, where, exact = m.values, m.where, m.exact_facts
    rows, logs, zero = m.table_rows, m.table_logs, zeros(m.values, 1)
    cells, rows_at, weights = m.slab_cells[slab], m.rows_at, m.table_values
    for entry in range(first, end):
        keep_rolled()
        at = where[cells + rows[entry]]
        if at == 0:
            at = _begin_row(m, axiom, slab, rows[entry])
        at += offset
        value = stored_value(weights, entry, zero)
        if fact != ABSENT:
            value *= stored_value(m.fact_values, fact, zero)
        if m.reads_back:
            exact[at - rows_at] = (
                log + logs[entry] if values[at] == m.zero else max(log + logs[entry], exact[at - rows_at])
            )
        if m.noting:
            _note(m, at, entry, fact, use)
        add_one(values, at, value)


@inline
def _note(m: Forward, at: int, entry: int, fact: int, use: int) -> None:
    """Records that a fact and a table entry are about to be added at the address `at`."""
    notes, note = m.notes, m.note_count * NOTE_FIELDS
    notes[note + ADDRESS], notes[note + ENTRY], notes[note + WEIGHT], notes[note + USE] = at, entry, fact, use
    notes[note + PREVIOUS] = ABSENT if m.values[at] == m.zero else m.latest_note[at - m.rows_at]
    m.latest_note[at - m.rows_at], m.note_count = m.note_count, m.note_count + 1


@helper
def _begin_row(m: Forward, axiom: int, slab: int, row: int) -> int:
    """Makes an axiom's row in a slab, and gives the slab's level its scale. Returns the row's address."""
    level, source = m.slab_coordinates[slab * m.coordinates], axiom * SOURCE_FIELDS
    m.first_level[row], m.last_level[row] = min(m.first_level[row], level), max(m.last_level[row], level)
    if m.scaled:
        level_index = m.stores[axiom * STORE_FIELDS + LEVEL_ORIGIN] + level
        m.level_exponent[level_index] = m.level_high[level_index] = m.fact_sources[source + EXPONENT]
        m.level_low[level_index] = m.fact_sources[source + EXPONENT] + m.fact_sources[source + LOWEST]
    return row_at(m, slab, m.slab_cells[slab] + row)

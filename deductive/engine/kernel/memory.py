"""All that a kernel reads and writes. Python owns it, and hands over one array of addresses and numbers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.datamodel import models
from numba.core.extending import register_model
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numpy.typing import NDArray

from deductive.engine.kernel.arithmetic import ARITHMETICS, PLAIN32, Arithmetic
from deductive.engine.kernel.buffers import Buffer
from deductive.engine.kernel.compiling import intrinsic

ALIGNMENT = 64
# An array of the arithmetic's own numbers.
VALUES = None

ARRAYS: dict[str, Any] = {
    # The steps' tables. A group is the entries of a step that have the same operand rows.
    "step_groups": np.int32,  # the first group of each step
    "step_lowest": np.int64,  # the exponent of its smallest weight
    "group_rows": np.int32,  # `arity` operand rows for each group
    "group_lead": np.int32,  # the one of them that the groups are sorted by
    "group_skip": np.int32,  # the next group with another lead
    "group_entries": np.int32,
    "entry_head": np.int32,
    "entry_weight": VALUES,
    # The same entries by step and head row, for reading back.
    "step_ways": np.int32,  # plus a head row: its place in `row_ways`
    "row_ways": np.int32,
    "way_rows": np.int32,
    "way_weight": VALUES,
    "way_exact": np.float64,
    "way_cyclic": np.int8,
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
    "factors": VALUES,
    # The problems' facts and, from `first_mask` on, the items that their masks allow.
    "fact_slab": np.int64,
    "fact_row": np.int64,
    "fact_offset": np.int64,
    "fact_value": VALUES,
    "fact_log": np.float64,
    "exact_facts": np.float64,  # by address, less `rows_at`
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
}
INTEGERS = """
    arity coordinates batch facts first_mask top stage levels_done work unreliable product_at rows_at
    kept_offset scratch_at keep ranking masked estimating estimate_places context_count
    problem capacity node_stride node_count edge_count next_node roots listed_roots greedy overflow
"""
FLOATS = "modulus log_ratio slack magnitude threshold"

# Where a store's rows, levels and slabs begin and how many there are; and what turns coordinates into them.
(FIRST_ROW, ROWS, LOWEST_LEVEL, HIGHEST_LEVEL, FIRST_SLAB, LEVEL_SLABS, SLAB_ORIGIN, CELL_ORIGIN, LEVEL_ORIGIN) = range(
    9
)
STORE_FIELDS = 9

_SCALARS = dict.fromkeys(INTEGERS.split(), types.int64) | dict.fromkeys(FLOATS.split(), types.float64)
_CONSTANTS = {"scaled": types.boolean, "zero": types.float64, "width": types.int64}
_DTYPES = {name: kind.dtype if isinstance(kind, Arithmetic) else kind for name, kind in ARRAYS.items()}
_ITEM_SIZES = {name: np.dtype(dtype).itemsize for name, dtype in _DTYPES.items() if dtype}
_SLOTS = {name: 2 * k for k, name in enumerate(ARRAYS)}
_SLOTS |= {name: 2 * len(ARRAYS) + k for k, name in enumerate(_SCALARS)}


class Memory:
    """The Python side: sets the fields that kernels read as attributes, and keeps their arrays alive."""

    def __init__(self, dtype: Any) -> None:
        self.header = np.zeros(2 * len(ARRAYS) + len(_SCALARS), np.int64)
        self._dtype = dtype
        self._arrays: dict[str, NDArray[Any]] = {}

    def copy(self) -> Memory:
        twin = Memory(self._dtype)
        twin.include(self)
        return twin

    def include(self, other: Memory) -> None:
        """Takes over the other's fields, none of which is set here yet."""
        self.header |= other.header
        self._arrays |= other._arrays

    def set(self, **fields: Any) -> None:
        header = self.header
        for name, value in fields.items():
            slot = _SLOTS[name]
            if name in ARRAYS:
                array = self._arrays[name] = np.ascontiguousarray(value, _DTYPES[name] or self._dtype)
                header[slot], header[slot + 1] = array.ctypes.data, array.size
            elif _SCALARS[name] is types.float64:
                header.view(np.float64)[slot] = value
            else:
                header[slot] = value

    def bytes_for(self, lengths: Mapping[str, int]) -> list[int]:
        """What arrays of these lengths take, each rounded up to whole cache lines."""
        own = np.dtype(self._dtype).itemsize
        return [length * _ITEM_SIZES.get(name, own) + ALIGNMENT - 1 & -ALIGNMENT for name, length in lengths.items()]

    def carve(self, arena: NDArray[np.uint8], lengths: Mapping[str, int]) -> None:
        """Lays arrays of these lengths in the arena, one after another."""
        base, start = arena.ctypes.data, 0
        for (name, length), size in zip(lengths.items(), self.bytes_for(lengths), strict=True):
            self._arrays[name] = np.frombuffer(arena, _DTYPES[name] or self._dtype, length, start)
            self.header[_SLOTS[name]], self.header[_SLOTS[name] + 1] = base + start, length
            start += size

    def array(self, name: str) -> NDArray[Any]:
        return self._arrays[name]

    def integer(self, name: str) -> int:
        return int(self.header[_SLOTS[name]])


class MemoryType(types.Type):  # type: ignore[misc]
    """The kernels' side. It also has some constants of the arithmetic."""

    def __init__(self, arithmetic: str) -> None:
        self.arithmetic = arithmetic
        super().__init__(f"Memory({arithmetic})")

    def field(self, name: str) -> Any:
        if name not in ARRAYS:
            return _SCALARS.get(name) or _CONSTANTS.get(name)
        kind = ARRAYS[name] or ARITHMETICS[self.arithmetic]
        return Buffer(np.dtype(kind.dtype), kind.name) if isinstance(kind, Arithmetic) else Buffer(np.dtype(kind))


class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = MemoryType

    def generic_resolve(self, memory: MemoryType, name: str) -> Any:
        return memory.field(name)


def _slot(builder: Any, header: Any, slot: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(header, [ir.IntType(64)(slot)], inbounds=True), kind.as_pointer())


def _read(builder: Any, header: Any, slot: int, kind: Any) -> Any:
    return builder.load(_slot(builder, header, slot, kind), typ=kind)


def _get(context: Any, builder: Any, memory: MemoryType, header: Any, name: str) -> Any:
    kind = context.get_value_type(memory.field(name))
    if name not in _SLOTS:
        return context.get_constant(memory.field(name), getattr(ARITHMETICS[memory.arithmetic], name))
    if name not in ARRAYS:
        return _read(builder, header, _SLOTS[name], kind)
    buffer = kind(ir.Undefined)
    for member, slot in enumerate((_SLOTS[name], _SLOTS[name] + 1, _SLOTS["modulus"])):
        buffer = builder.insert_value(buffer, _read(builder, header, slot, kind.elements[member]), member)
    return buffer


def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    value = context.cast(builder, arguments[1], signature.args[1], _SCALARS[name])
    builder.store(value, _slot(builder, arguments[0], _SLOTS[name], value.type))


register_model(MemoryType)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.IntType(64).as_pointer()))
infer_getattr(_Attributes)
lower_getattr_generic(MemoryType)(_get)
lower_setattr_generic(MemoryType)(_set)


@intrinsic
def open_memory(_: Any, header: Any, arithmetic: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(header)(context, builder, arguments[0]).data

    return MemoryType(arithmetic.literal_value)(header, arithmetic), emit

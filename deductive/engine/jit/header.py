"""All that a kernel reads and writes. Python owns it, and hands over one array of addresses and numbers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import infer_getattr, lower_getattr_generic, lower_setattr_generic, models, register_model
from numpy.typing import NDArray

from deductive.engine.jit.arithmetic import ARITHMETICS, Arithmetic
from deductive.engine.jit.buffers import Buffer
from deductive.engine.jit.compiling import intrinsic
from deductive.engine.jit.internals import AttributeTemplate

ALIGNMENT = 64
# An array of the arithmetic's own numbers.
VALUES = None

_CONSTANTS = {
    "scaled": types.boolean,
    "zero": types.float64,
    "width": types.int64,
    "words": types.int64,
    "reads_back": types.boolean,
}
_SCHEMAS: dict[str, Schema] = {}


class Schema:
    """The names and types of a memory's arrays, integers and floats, and each one's slot in the header."""

    def __init__(self, name: str, arrays: Mapping[str, Any], integers: str, floats: str) -> None:
        self.arrays = arrays
        self.scalars = dict.fromkeys(integers.split(), types.int64)
        self.scalars |= dict.fromkeys(["modulus", *floats.split()], types.float64)
        self.floats = {name for name, kind in self.scalars.items() if kind is types.float64}
        self.dtypes = {name: kind.dtype if isinstance(kind, Arithmetic) else kind for name, kind in arrays.items()}
        self.item_sizes = {name: np.dtype(dtype).itemsize for name, dtype in self.dtypes.items() if dtype}
        self.slots = {name: 2 * k for k, name in enumerate(arrays)}
        self.slots |= {name: 2 * len(arrays) + k for k, name in enumerate(self.scalars)}
        _SCHEMAS[name] = self


class Memory:
    """The Python side: sets the fields that kernels read as attributes, and keeps their arrays alive.

    Attributes:
        size: the bytes that its reserved arrays take.
    """

    __slots__ = ("_arrays", "_dtype", "_is_relative", "_placed", "_reserved", "_schema", "header", "size")

    def __init__(self, schema: Schema, dtype: Any = np.float64) -> None:
        self.header = np.zeros(len(schema.arrays) + len(schema.slots), np.int64)
        self._schema, self._dtype, self.size = schema, dtype, 0
        self._arrays: dict[str, NDArray[Any]] = {}
        self._reserved: dict[str, tuple[int, int]] = {}
        self._placed: list[tuple[Mapping[str, tuple[int, int]], NDArray[np.uint8]]] = []

    def copy(self) -> Memory:
        twin = Memory(self._schema, self._dtype)
        twin.include(self)
        return twin

    def include(self, other: Memory) -> None:
        """Takes over the other's fields, none of which is set here yet."""
        self.header |= other.header
        self._arrays |= other._arrays
        self._placed += other._placed

    def set(self, **fields: Any) -> None:
        header, schema = self.header, self._schema
        for name, value in fields.items():
            slot = schema.slots[name]
            if name in schema.arrays:
                array = self._arrays[name] = np.ascontiguousarray(value, schema.dtypes[name] or self._dtype)
                header[slot], header[slot + 1] = array.ctypes.data, array.size
            elif name in schema.floats:
                header.view(np.float64)[slot] = value
            else:
                header[slot] = value

    def reserve(self, lengths: Mapping[str, int]) -> None:
        """Lays out arrays of these lengths for `placed`, each from the start of a cache line."""
        own, self._is_relative = np.dtype(self._dtype).itemsize, np.zeros_like(self.header)
        for name, length in lengths.items():
            slot, self._reserved[name] = self._schema.slots[name], (self.size, length)
            self.header[slot], self.header[slot + 1], self._is_relative[slot] = self.size, length, 1
            self.size += length * self._schema.item_sizes.get(name, own) + ALIGNMENT - 1 & -ALIGNMENT

    def placed(self, arena: NDArray[np.uint8]) -> Memory:
        """A copy whose reserved arrays lie in an arena of `size` bytes."""
        twin = self.copy()
        twin.header += self._is_relative * arena.ctypes.data
        twin._placed.append((self._reserved, arena))
        return twin

    def array(self, name: str) -> NDArray[Any]:
        if name not in self._arrays:
            reserved, arena = next(pair for pair in self._placed if name in pair[0])
            start, length = reserved[name]
            self._arrays[name] = np.frombuffer(arena, self._schema.dtypes[name] or self._dtype, length, start)
        return self._arrays[name]

    def slot(self, name: str) -> int:
        """Where a number is in the header, for a caller that cannot spare the time of `set`."""
        return self._schema.slots[name]

    def integer(self, name: str) -> int:
        number: int = self.header.item(self._schema.slots[name])
        return number

    def real(self, name: str) -> float:
        number: float = self.header.view(np.float64).item(self._schema.slots[name])
        return number


class MemoryType(types.Type):  # type: ignore[misc]
    """The kernels' side. It also has some constants of the arithmetic."""

    def __init__(self, schema: str, arithmetic: str) -> None:
        self._schema, self.arithmetic = schema, arithmetic
        super().__init__(f"Memory({schema}, {arithmetic})")

    @property
    def schema(self) -> Schema:
        return _SCHEMAS[self._schema]

    def field(self, name: str) -> Any:
        if name not in self.schema.arrays:
            return self.schema.scalars.get(name) or _CONSTANTS.get(name)
        kind = self.schema.arrays[name] or ARITHMETICS[self.arithmetic]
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
    kind, slots = context.get_value_type(memory.field(name)), memory.schema.slots
    if name not in slots:
        return context.get_constant(memory.field(name), getattr(ARITHMETICS[memory.arithmetic], name))
    if name not in memory.schema.arrays:
        return _read(builder, header, slots[name], kind)
    buffer = kind(ir.Undefined)
    for member, slot in enumerate((slots[name], slots[name] + 1, slots["modulus"])):
        value = _read(builder, header, slot, kind.elements[member])
        # No kernel moves an array. Unless LLVM is told so, it reads the address again after each store.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        buffer = builder.insert_value(buffer, value, member)
    return buffer


def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    schema = signature.args[0].schema
    value = context.cast(builder, arguments[1], signature.args[1], schema.scalars[name])
    builder.store(value, _slot(builder, arguments[0], schema.slots[name], value.type))


register_model(MemoryType)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.IntType(64).as_pointer()))
infer_getattr(_Attributes)
lower_getattr_generic(MemoryType)(_get)
lower_setattr_generic(MemoryType)(_set)


@intrinsic
def open_memory(_: Any, header: Any, schema: Any, arithmetic: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(header)(context, builder, arguments[0]).data

    return MemoryType(schema.literal_value, arithmetic.literal_value)(header, schema, arithmetic), emit

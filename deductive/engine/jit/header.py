"""The memory of a kernel: everything that it reads and writes.

Python owns all arrays. A kernel's only argument is the *header*, an int64 array with the address and length of each
array and the value of each number. A `Schema` says which slot of the header holds which field. Python sets the fields
through a `Memory`; the kernel calls `open_memory` on the header, and then has them as attributes.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Protocol, TypeVar, get_type_hints

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import infer_getattr, lower_getattr_generic, lower_setattr_generic, models, register_model
from numpy.typing import NDArray

from deductive.engine.jit.arithmetic import ARITHMETICS, PLAIN32, Arithmetic
from deductive.engine.jit.buffers import Buffer
from deductive.engine.jit.compiling import intrinsic
from deductive.engine.jit.internals import AttributeTemplate

# The bytes in a cache line.
ALIGNMENT = 64
# In place of a dtype: the array holds semiring values, in whichever arithmetic the kernel is compiled for.
VALUES = None

Element = TypeVar("Element", covariant=True)


class Array(Protocol[Element]):
    """An array field as mypy sees it in a kernel. To numba it is a `Buffer`."""

    def __getitem__(self, index: int, /) -> Element: ...
    def __setitem__(self, index: int, value: float, /) -> None: ...


Int8s = Annotated[Array[int], np.int8]
UInt8s = Annotated[Array[int], np.uint8]
Int32s = Annotated[Array[int], np.int32]
UInt32s = Annotated[Array[int], np.uint32]
Int64s = Annotated[Array[int], np.int64]
Float32s = Annotated[Array[float], np.float32]
Float64s = Annotated[Array[float], np.float64]
# These two can be loaded as vectors: float32 with ordinary + and *, and values with the semiring's operations.
Plain32s = Annotated[Array[float], PLAIN32]
Values = Annotated[Array[float], VALUES]


class KernelMemory:
    """The base of the classes that declare a memory's fields, each as an `int`, a `float` or one of the arrays above.

    Such a class is never instantiated: `Schema.of` reads its annotations, and mypy checks kernel functions against
    them. The attributes here take no slot. They are those of the kernel's `Arithmetic`, compiled in as constants.
    """

    scaled: bool  # whether a stored value lacks its level's power of two
    zero: float  # the semiring's zero
    width: int  # the numbers in one machine vector
    words: int  # the numbers in one semiring value
    reads_back: bool  # whether best proofs can be read from the chart


_SCALAR_TYPES = {bool: types.boolean, int: types.int64, float: types.float64}
_CONSTANTS = {name: _SCALAR_TYPES[kind] for name, kind in get_type_hints(KernelMemory).items()}
_SCHEMAS: dict[str, Schema] = {}


class Schema:
    """The names and types of a memory's fields, and the slot of each in the header.

    An array takes two slots, for its address and its length. Every schema also has the float `modulus`, which is passed
    to the arithmetic's operations.
    """

    def __init__(self, name: str, arrays: Mapping[str, Any], integers: str, floats: str) -> None:
        """Registers the schema under `name`, for `open_memory`. `integers` and `floats` are names between spaces."""
        self.arrays = arrays
        self.scalars = dict.fromkeys(integers.split(), types.int64)
        self.scalars |= dict.fromkeys(["modulus", *floats.split()], types.float64)
        self.floats = {name for name, kind in self.scalars.items() if kind is types.float64}
        self.dtypes = {name: kind.dtype if isinstance(kind, Arithmetic) else kind for name, kind in arrays.items()}
        self.item_sizes = {name: np.dtype(dtype).itemsize for name, dtype in self.dtypes.items() if dtype}
        self.slots = {name: 2 * k for k, name in enumerate(arrays)}
        self.slots |= {name: 2 * len(arrays) + k for k, name in enumerate(self.scalars)}
        _SCHEMAS[name] = self

    @classmethod
    def of(cls, name: str, *classes: type[KernelMemory]) -> Schema:
        """Makes the schema that has all the fields which these classes declare or inherit."""
        fields: dict[str, Any] = {}
        for declaring in classes:
            fields |= get_type_hints(declaring, include_extras=True)
        arrays = {field: kind.__metadata__[0] for field, kind in fields.items() if kind not in _SCALAR_TYPES}
        integers = [field for field, kind in fields.items() if kind is int and field not in _CONSTANTS]
        floats = [field for field, kind in fields.items() if kind is float and field not in _CONSTANTS]
        return cls(name, arrays, " ".join(integers), " ".join(floats))


class Memory:
    """A kernel's memory as Python sees it: it fills in the header, and keeps the arrays alive.

    An array is either handed over with `set`, or laid out with `reserve` and later given room in an arena by `placed`.

    Attributes:
        header: the argument for the kernel.
        size: the bytes that the reserved arrays take.
    """

    __slots__ = ("_arrays", "_dtype", "_is_relative", "_placed", "_reserved", "_schema", "header", "size")

    def __init__(self, schema: Schema, dtype: Any = np.float64) -> None:
        self.header = np.zeros(len(schema.arrays) + len(schema.slots), np.int64)
        self._schema, self._dtype, self.size = schema, dtype, 0
        self._arrays: dict[str, NDArray[Any]] = {}
        self._reserved: dict[str, tuple[int, int]] = {}
        self._placed: list[tuple[Mapping[str, tuple[int, int]], NDArray[np.uint8]]] = []

    def copy(self) -> Memory:
        """Returns a memory with a header of its own and the same arrays."""
        twin = Memory(self._schema, self._dtype)
        twin.include(self)
        return twin

    def include(self, other: Memory) -> None:
        """Takes over the fields that are set in `other`. None of them may be set here yet."""
        self.header |= other.header
        self._arrays |= other._arrays
        self._placed += other._placed

    def set(self, **fields: Any) -> None:
        """Sets fields by name. An array is copied only if it is not contiguous or has another dtype."""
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
        value_size, self._is_relative = np.dtype(self._dtype).itemsize, np.zeros_like(self.header)
        for name, length in lengths.items():
            slot, self._reserved[name] = self._schema.slots[name], (self.size, length)
            self.header[slot], self.header[slot + 1], self._is_relative[slot] = self.size, length, 1
            self.size += length * self._schema.item_sizes.get(name, value_size) + ALIGNMENT - 1 & -ALIGNMENT

    def placed(self, arena: NDArray[np.uint8]) -> Memory:
        """Returns a copy whose reserved arrays lie in `arena`, which must have `size` bytes."""
        twin = self.copy()
        twin.header += self._is_relative * arena.ctypes.data
        twin._placed.append((self._reserved, arena))
        return twin

    def array(self, name: str) -> NDArray[Any]:
        """Returns an array field, sharing its data with the kernel."""
        if name not in self._arrays:
            reserved, arena = next(pair for pair in self._placed if name in pair[0])
            start, length = reserved[name]
            self._arrays[name] = np.frombuffer(arena, self._schema.dtypes[name] or self._dtype, length, start)
        return self._arrays[name]

    def slot(self, name: str) -> int:
        """Returns a number's index in the header, for a caller that cannot spare the time that `set` takes."""
        return self._schema.slots[name]

    def integer(self, name: str) -> int:
        number: int = self.header.item(self._schema.slots[name])
        return number

    def real(self, name: str) -> float:
        number: float = self.header.view(np.float64).item(self._schema.slots[name])
        return number


class MemoryType(types.Type):  # type: ignore[misc]
    """The numba type of an opened memory. Its value is a pointer to the header, and its attributes are the fields."""

    def __init__(self, schema: str, arithmetic: str) -> None:
        self._schema, self.arithmetic = schema, arithmetic
        super().__init__(f"Memory({schema}, {arithmetic})")

    @property
    def schema(self) -> Schema:
        return _SCHEMAS[self._schema]

    def field(self, name: str) -> Any:
        """Returns the numba type of a field or of a constant of the arithmetic; None if there is no such name."""
        if name not in self.schema.arrays:
            return self.schema.scalars.get(name) or _CONSTANTS.get(name)
        kind = self.schema.arrays[name] or ARITHMETICS[self.arithmetic]
        return Buffer(np.dtype(kind.dtype), kind.name) if isinstance(kind, Arithmetic) else Buffer(np.dtype(kind))


class _Attributes(AttributeTemplate):  # type: ignore[misc]
    """Tells numba's type inference the type of `m.name`."""

    key = MemoryType

    def generic_resolve(self, memory: MemoryType, name: str) -> Any:
        return memory.field(name)


def _slot(builder: Any, header: Any, slot: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(header, [ir.IntType(64)(slot)], inbounds=True), kind.as_pointer())


def _read(builder: Any, header: Any, slot: int, kind: Any) -> Any:
    return builder.load(_slot(builder, header, slot, kind), typ=kind)


def _get(context: Any, builder: Any, memory: MemoryType, header: Any, name: str) -> Any:
    """Emits the code for reading `m.name`."""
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
    """Emits the code for `m.name = value`, where the field is a number."""
    schema = signature.args[0].schema
    value = context.cast(builder, arguments[1], signature.args[1], schema.scalars[name])
    builder.store(value, _slot(builder, arguments[0], schema.slots[name], value.type))


register_model(MemoryType)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.IntType(64).as_pointer()))
infer_getattr(_Attributes)
lower_getattr_generic(MemoryType)(_get)
lower_setattr_generic(MemoryType)(_set)


@intrinsic
def open_memory(_: Any, header: Any, schema: Any, arithmetic: Any) -> Any:
    """In a kernel, turns the header into a memory. The names of the schema and the arithmetic must be literals."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(header)(context, builder, arguments[0]).data

    return MemoryType(schema.literal_value, arithmetic.literal_value)(header, schema, arithmetic), emit

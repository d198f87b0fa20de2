"""Arrays as kernels see them: a pointer and a length, with no reference count and no negative indices."""

import operator
from typing import Any

from llvmlite import ir
from numba import from_dtype, types
from numba.extending import lower_builtin, models, register_model, type_callable

from deductive.engine.jit.arithmetic import ARITHMETICS, Arithmetic
from deductive.engine.jit.internals import cgutils, config


class Buffer(types.Type):  # type: ignore[misc]
    """The numba type of an array in a kernel. Indexing reads or writes one element; integers are read as int64.

    A buffer of semiring values also names its arithmetic, which gives `+` and `*` their meaning on vectors from it.
    """

    def __init__(self, dtype: Any, arithmetic: str | None = None) -> None:
        self.element = from_dtype(dtype)
        self.result = types.int64 if isinstance(self.element, types.Integer) else self.element
        self._arithmetic = arithmetic
        super().__init__(f"Buffer({self.element}, {arithmetic})")

    @property
    def arithmetic(self) -> Arithmetic:
        assert self._arithmetic is not None
        return ARITHMETICS[self._arithmetic]


class _BufferModel(models.StructModel):  # type: ignore[misc]
    """How LLVM lays out a buffer: its address, its length, and the modulus that its arithmetic may need."""

    def __init__(self, manager: Any, kind: Buffer) -> None:
        members = [("data", types.CPointer(kind.element)), ("size", types.int64), ("modulus", types.float64)]
        super().__init__(manager, kind, members)


register_model(Buffer)(_BufferModel)


def element_pointer(context: Any, builder: Any, buffer: Any, index: Any, count: int = 1) -> Any:
    """Emit the address of `buffer[index]`. Under NUMBA_BOUNDSCHECK, check that `count` elements lie there."""
    if config.BOUNDSCHECK:
        for checked in (index, builder.add(index, ir.IntType(64)(count - 1))):
            cgutils.do_boundscheck(context, builder, checked, builder.extract_value(buffer, 1))
    return builder.gep(builder.extract_value(buffer, 0), [index], inbounds=True)


def _get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, index = signature.args[0], context.cast(builder, arguments[1], signature.args[1], types.int64)
    element = builder.load(element_pointer(context, builder, arguments[0], index))
    return context.cast(builder, element, kind.element, kind.result)


def _set(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, index = signature.args[0], context.cast(builder, arguments[1], signature.args[1], types.int64)
    element = context.cast(builder, arguments[2], signature.args[2], kind.element)
    builder.store(element, element_pointer(context, builder, arguments[0], index))
    return context.get_dummy_value()


def _type_get(buffer: Any, index: Any) -> Any:
    return buffer.result if isinstance(buffer, Buffer) and isinstance(index, types.Integer) else None


def _type_set(buffer: Any, index: Any, value: Any) -> Any:
    return types.none if _type_get(buffer, index) and isinstance(value, types.Number) else None


type_callable(operator.getitem)(lambda _: _type_get)
type_callable(operator.setitem)(lambda _: _type_set)
lower_builtin(operator.getitem, Buffer, types.Integer)(_get)
lower_builtin(operator.setitem, Buffer, types.Integer, types.Number)(_set)

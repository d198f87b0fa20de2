"""Vectors of semiring values. In kernels, `a + b` and `a * b` on them are the semiring's operations.

LLVM does not vectorize a max-plus reduction by itself, so the vectors are explicit.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import models
from numba.core.extending import lower_builtin, register_model, type_callable

from deductive.engine.kernel import arithmetic
from deductive.engine.kernel.arithmetic import PLAIN32, constant
from deductive.engine.kernel.buffers import Buffer, element_pointer
from deductive.engine.kernel.compiling import intrinsic

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, buffer: Buffer, count: int) -> None:
        self.buffer, self.count = buffer, count
        super().__init__(f"Lanes({buffer}, {count})")


def _model(manager: Any, kind: Lanes) -> Any:
    vector = ir.VectorType(manager.lookup(kind.buffer.element).get_value_type(), kind.count)
    # The modulus rides along so that `+` and `*` can see it. LLVM removes it where they do not.
    return models.PrimitiveModel(manager, kind, ir.LiteralStructType([vector, ir.DoubleType()]))


register_model(Lanes)(_model)


def _vector(builder: Any, lanes: Any) -> Any:
    return builder.extract_value(lanes, 0)


def _holding(builder: Any, lanes: Any, vector: Any) -> Any:
    return builder.insert_value(lanes, vector, 0)


def _zero(builder: Any, kind: Lanes, lanes: Any) -> Any:
    return constant(_vector(builder, lanes), kind.buffer.arithmetic.zero)


def _bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), _INT64)


def _lower_operator(symbol: Callable[..., Any], name: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = arguments
        operation = getattr(signature.return_type.buffer.arithmetic, name)
        modulus = builder.extract_value(a, 1)
        return _holding(builder, a, operation(builder, _vector(builder, a), _vector(builder, b), modulus))

    type_callable(symbol)(lambda _: lambda a, b: a if isinstance(a, Lanes) and a == b else None)
    lower_builtin(symbol, Lanes, Lanes)(emit)


for _symbol in (operator.add, operator.iadd):
    _lower_operator(_symbol, "plus")
for _symbol in (operator.mul, operator.imul):
    _lower_operator(_symbol, "times")


@intrinsic
def zeros(_: Any, buffer: Any, vectors: Any) -> Any:
    """That many machine vectors of the semiring's zero. The other functions take their size from this."""
    kind = Lanes(buffer, vectors.literal_value * buffer.arithmetic.width)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = context.get_value_type(kind)(ir.Undefined)
        lanes = builder.insert_value(lanes, builder.extract_value(arguments[0], 2), 1)
        return _holding(builder, lanes, _zero(builder, kind, lanes))

    return kind(buffer, vectors), emit


@intrinsic
def ones(_: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one = constant(_vector(builder, arguments[0]), like.buffer.arithmetic.one)
        return _holding(builder, arguments[0], one)

    return like(like), emit


@intrinsic
def size_of(_: Any, lanes: Any) -> Any:
    return types.int64(lanes), lambda *_: _INT64(lanes.count)


@intrinsic
def spread(_: Any, value: Any, like: Any) -> Any:
    """One value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _holding(builder, arguments[1], arithmetic.spread(builder, arguments[0], like.count))

    return like(like.buffer.element, like), emit


@intrinsic
def load(_: Any, buffer: Any, index: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _vector(builder, arguments[2]).type
        pointer = element_pointer(context, builder, arguments[0], arguments[1], like.count)
        loaded = builder.load(builder.bitcast(pointer, vector.as_pointer()), align=4, typ=vector)
        return _holding(builder, arguments[2], loaded)

    return like(buffer, types.int64, like), emit


@intrinsic
def store(_: Any, buffer: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _vector(builder, arguments[2])
        pointer = element_pointer(context, builder, arguments[0], arguments[1], lanes.count)
        builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(buffer, types.int64, lanes), emit


@intrinsic
def first_lanes(_: Any, lanes: Any, count: Any) -> Any:
    """Zero beyond the first `count` lanes, where a load has run past the end of its row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        index = ir.IntType(lanes.buffer.element.bitwidth)
        limit = arithmetic.spread(builder, builder.trunc(arguments[1], index), lanes.count)
        mask = builder.icmp_signed("<", limit.type(list(range(lanes.count))), limit)
        kept = builder.select(mask, _vector(builder, arguments[0]), _zero(builder, lanes, arguments[0]))
        return _holding(builder, arguments[0], kept)

    return lanes(lanes, types.int64), emit


@intrinsic
def chosen_lanes(_: Any, lanes: Any, bits: Any) -> Any:
    """Zero in the lanes whose bit is not set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.trunc(arguments[1], ir.IntType(lanes.count))
        mask = builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes.count))
        kept = builder.select(mask, _vector(builder, arguments[0]), _zero(builder, lanes, arguments[0]))
        return _holding(builder, arguments[0], kept)

    return lanes(lanes, types.int64), emit


def _live(builder: Any, kind: Lanes, lanes: Any) -> Any:
    return builder.fcmp_unordered("!=", _vector(builder, lanes), _zero(builder, kind, lanes))


@intrinsic
def live_bits(_: Any, lanes: Any) -> Any:
    """A bit for each lane that is not zero."""
    return types.int64(lanes), lambda c, builder, s, arguments: _bits(builder, _live(builder, lanes, *arguments))


@intrinsic
def smallest_live(_: Any, least: Any, lanes: Any) -> Any:
    """`least`, lowered by the lanes that are not zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        so_far, vector = (_vector(builder, argument) for argument in arguments)
        live = builder.select(_live(builder, lanes, arguments[1]), vector, so_far)
        return _holding(builder, arguments[0], arithmetic.smaller(builder, live, so_far))

    return least(least, lanes), emit


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _holding(builder, arguments[0], arithmetic.larger(builder, *(_vector(builder, x) for x in arguments)))

    return a(a, b), emit


@intrinsic
def at_least_bits(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _bits(builder, builder.fcmp_ordered(">=", *(_vector(builder, x) for x in arguments)))

    return types.int64(a, b), emit


@intrinsic
def tally(_: Any, counts: Any, lanes: Any) -> Any:
    """`counts` with one more in each lane that is live."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        so_far = _vector(builder, arguments[0])
        more = builder.select(_live(builder, lanes, arguments[1]), constant(so_far, 1), constant(so_far, 0))
        return _holding(builder, arguments[0], builder.fadd(so_far, more))

    return counts(counts, lanes), emit


def _plain(lanes: Lanes, compute: Callable[[Any, Any], Any]) -> Any:
    """The typing and code of a function from these lanes to as many plain float32 numbers."""
    kind = Lanes(Buffer(np.dtype(np.float32), PLAIN32.name), lanes.count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, vector = context.get_value_type(kind)(None), compute(builder, _vector(builder, arguments[0]))
        wanted = result.type.elements[0]
        return _holding(builder, result, vector if vector.type == wanted else builder.fptrunc(vector, wanted))

    return kind(lanes), emit


@intrinsic
def as_plain(_: Any, lanes: Any) -> Any:
    return _plain(lanes, lambda builder, vector: vector)


@intrinsic
def rough_log(_: Any, lanes: Any) -> Any:
    """Within 0.001. Zero counts as the smallest normal number."""
    limits = np.finfo(lanes.buffer.arithmetic.dtype)

    def compute(builder: Any, vector: Any) -> Any:
        # A float's bits, read as an integer, are its logarithm but for a bow that a cubic takes out.
        bits = builder.bitcast(vector, ir.VectorType(ir.IntType(limits.bits), lanes.count))
        fraction = builder.and_(bits, constant(bits, (1 << limits.nmant) - 1))
        whole, part = (
            builder.fmul(builder.sitofp(integer, vector.type), constant(vector, 2.0**-limits.nmant))
            for integer in (bits, fraction)
        )
        result = constant(vector, 0.15638)
        for term in (constant(vector, -0.57725), constant(vector, 0.42087), whole):
            result = builder.fadd(builder.fmul(result, part, flags=["contract"]), term, flags=["contract"])
        return builder.fmul(builder.fadd(result, constant(vector, limits.minexp - 1)), constant(vector, math.log(2)))

    return _plain(lanes, compute)


@intrinsic
def transpose(_: Any, source: Any, start: Any, stride: Any, target: Any, at: Any, step: Any) -> Any:
    """Copies a square of one vector a side, whose rows are `stride` apart, to columns `step` apart."""
    width = source.arithmetic.width

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(source.element), width)

        def pointer(square: Any, number: int) -> Any:
            buffer, first, apart = square
            index = builder.add(first, builder.mul(apart, _INT64(number)))
            return builder.bitcast(element_pointer(context, builder, buffer, index, width), vector.as_pointer())

        rows = [builder.load(pointer(arguments[:3], k), align=4, typ=vector) for k in range(width)]
        # Each round swaps the off-diagonal blocks of one size.
        for size in (1 << k for k in range(source.arithmetic.width_log)):
            low = [k + (width - size if k & size else 0) for k in range(width)]
            for k in (k for k in range(width) if not k & size):
                masks = (ir.VectorType(_INT32, width)([lane + shift for lane in low]) for shift in (0, size))
                rows[k], rows[k + size] = [builder.shuffle_vector(rows[k], rows[k + size], mask) for mask in masks]
        for number, row in enumerate(rows):
            builder.store(row, pointer(arguments[3:], number), align=4)
        return context.get_dummy_value()

    return types.none(source, types.int64, types.int64, target, types.int64, types.int64), emit


@intrinsic
def prefetch(_: Any, buffer: Any, index: Any) -> Any:
    """Starts fetching an element into the cache. The index may be out of bounds."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(
            builder.gep(builder.extract_value(arguments[0], 0), [arguments[1]]), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INT32(0), _INT32(3), _INT32(1)])
        return context.get_dummy_value()

    return types.none(buffer, types.int64), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda c, builder, s, arguments: builder.cttz(*arguments, ir.IntType(1)(1))


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    """For an exponent between -1022 and 1023."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.shl(builder.add(arguments[0], _INT64(1023)), _INT64(52)), ir.DoubleType())

    return types.float64(types.int64), emit


@intrinsic
def exponent_of(_: Any, value: Any) -> Any:
    """The floor of a positive number's binary logarithm."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(builder.lshr(builder.bitcast(arguments[0], _INT64), _INT64(52)), _INT64(1023))

    return types.int64(types.float64), emit

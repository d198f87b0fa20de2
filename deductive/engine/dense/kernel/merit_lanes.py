"""Vector operations that pruning needs on merits, which are plain float32 logarithms in every semiring."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from deductive.engine.jit.arithmetic import PLAIN32, constant
from deductive.engine.jit.buffers import Buffer, element_pointer
from deductive.engine.jit.compiling import intrinsic
from deductive.engine.jit.lanes import INT32, INT64, Lanes, bits_of, holding, live_mask, vector_of


@intrinsic
def at_least_bits(_: Any, a: Any, b: Any) -> Any:
    """Returns an integer with a bit set for each lane in which `a >= b`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return bits_of(builder, builder.fcmp_ordered(">=", *(vector_of(builder, x) for x in arguments)))

    return types.int64(a, b), emit


@intrinsic
def tally(_: Any, counts: Any, lanes: Any) -> Any:
    """Returns `counts` plus one in each lane in which `lanes` is not the semiring's zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        so_far = vector_of(builder, arguments[0])
        more = builder.select(live_mask(builder, lanes, arguments[1]), constant(so_far, 1), constant(so_far, 0))
        return holding(builder, arguments[0], builder.fadd(so_far, more))

    return counts(counts, lanes), emit


def _plain(lanes: Lanes, compute: Callable[[Any, Any], Any]) -> Any:
    """Returns the signature and the emitter of an intrinsic that applies `compute` and gives plain float32 lanes."""
    kind = Lanes(Buffer(np.dtype(np.float32), PLAIN32.name), lanes.count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, vector = context.get_value_type(kind)(None), compute(builder, vector_of(builder, arguments[0]))
        wanted = result.type.elements[0]
        return holding(builder, result, vector if vector.type == wanted else builder.fptrunc(vector, wanted))

    return kind(lanes), emit


@intrinsic
def as_plain(_: Any, lanes: Any) -> Any:
    """Returns the same numbers as float32 lanes, on which `+` and `*` are the ordinary operations."""
    return _plain(lanes, lambda builder, vector: vector)


@intrinsic
def rough_log(_: Any, lanes: Any) -> Any:
    """Returns each lane's natural logarithm, within 0.001, in float32. Zero counts as the smallest normal number."""
    limits = np.finfo(lanes.buffer.arithmetic.dtype)

    def compute(builder: Any, vector: Any) -> Any:
        # A float's bits, read as an integer, are a piecewise linear log2. A cubic in the mantissa corrects that.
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
    """Copies a square matrix, one vector wide, from `source` to `target`, transposed.

    Its rows begin at `start` and are `stride` apart. Its columns are written from `at` on, `step` apart.
    """
    width = source.arithmetic.width

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(source.element), width)

        def pointer(square: Any, number: int) -> Any:
            buffer, first, apart = square
            index = builder.add(first, builder.mul(apart, INT64(number)))
            return builder.bitcast(element_pointer(context, builder, buffer, index, width), vector.as_pointer())

        rows = [builder.load(pointer(arguments[:3], k), align=4, typ=vector) for k in range(width)]
        # Each round swaps the off-diagonal blocks of one size.
        for size in (1 << k for k in range(width.bit_length() - 1)):
            low = [k + (width - size if k & size else 0) for k in range(width)]
            for k in (k for k in range(width) if not k & size):
                masks = (ir.VectorType(INT32, width)([lane + shift for lane in low]) for shift in (0, size))
                rows[k], rows[k + size] = [builder.shuffle_vector(rows[k], rows[k + size], mask) for mask in masks]
        for number, row in enumerate(rows):
            builder.store(row, pointer(arguments[3:], number), align=4)
        return context.get_dummy_value()

    return types.none(source, types.int64, types.int64, target, types.int64, types.int64), emit

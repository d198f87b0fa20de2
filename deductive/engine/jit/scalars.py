"""Operations on single numbers, for kernels: machine instructions that Python has no spelling for."""

from typing import Any

from llvmlite import ir
from numba import types

from deductive.engine.jit.arithmetic import ARITHMETICS, spread
from deductive.engine.jit.buffers import element_pointer
from deductive.engine.jit.compiling import intrinsic
from deductive.engine.jit.internals import cgutils
from deductive.engine.jit.lanes import INT32, INT64

# 2^64 over the golden ratio, as a signed integer. Multiplying by it spreads neighbouring keys most evenly.
HASH_FACTOR = -0x61C8864680B583EB


@intrinsic
def prefetch(_: Any, buffer: Any, index: Any) -> Any:
    """Start fetching `buffer[index]` into the CPU's cache. The index may be out of bounds."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(
            builder.gep(builder.extract_value(arguments[0], 0), [arguments[1]]), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, INT32(0), INT32(3), INT32(1)])
        return context.get_dummy_value()

    return types.none(buffer, types.int64), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The index of the lowest bit that is set. `bits` must not be zero."""
    return types.int64(types.int64), lambda c, builder, s, arguments: builder.cttz(*arguments, ir.IntType(1)(1))


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    """Return 2.0 ** exponent, for an exponent from -1022 to 1023. Only its low twelve bits are read."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.shl(builder.add(arguments[0], INT64(1023)), INT64(52)), ir.DoubleType())

    return types.float64(types.int64), emit


@intrinsic
def bits_of_float(_: Any, value: Any) -> Any:
    """The bits of a float64, read as an int64."""
    return types.int64(types.float64), lambda c, builder, s, arguments: builder.bitcast(arguments[0], INT64)


@intrinsic
def exponent_of(_: Any, value: Any) -> Any:
    """The floor of a positive number's binary logarithm."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(builder.lshr(builder.bitcast(arguments[0], INT64), INT64(52)), INT64(1023))

    return types.int64(types.float64), emit


@intrinsic
def mix(_: Any, code: Any, field: Any) -> Any:
    """Mix one more field into a hash code. The code's highest bits are the best spread."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.mul(builder.add(*arguments), INT64(HASH_FACTOR))

    return types.int64(types.int64, types.int64), emit


@intrinsic
def operate(_: Any, arithmetic: Any, operation: Any, a: Any, b: Any, modulus: Any) -> Any:
    """Apply an arithmetic's "plus" or "times" to two numbers. Both names must be constant strings."""
    apply = getattr(ARITHMETICS[arithmetic.literal_value], operation.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = (spread(builder, number, 1) for number in arguments[2:4])
        return builder.extract_element(apply(builder, *vectors, arguments[4]), INT32(0))

    return types.float64(arithmetic, operation, types.float64, types.float64, types.float64), emit


@intrinsic
def call(_: Any, address: Any, first: Any, first_index: Any, second: Any, second_index: Any) -> Any:
    """Call the compiled function at `address` with pointers into two buffers, and return whether it failed.

    Users' functions are called by address, so that a cached kernel does not depend on them.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = [element_pointer(context, builder, *arguments[k : k + 2]) for k in (1, 3)]
        function = ir.FunctionType(INT64, [place.type for place in places])
        status = builder.call(builder.inttoptr(arguments[0], function.as_pointer()), places)
        return builder.icmp_signed("!=", status, INT64(0))

    return types.boolean(types.int64, first, types.int64, second, types.int64), emit

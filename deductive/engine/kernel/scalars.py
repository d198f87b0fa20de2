"""Single instructions that Python has no spelling for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from deductive.engine.kernel.compiling import intrinsic
from deductive.engine.kernel.lanes import INT32, INT64


@intrinsic
def prefetch(_: Any, buffer: Any, index: Any) -> Any:
    """Starts fetching an element into the cache. The index may be out of bounds."""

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
    return types.int64(types.int64), lambda c, builder, s, arguments: builder.cttz(*arguments, ir.IntType(1)(1))


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    """For an exponent between -1022 and 1023."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.shl(builder.add(arguments[0], INT64(1023)), INT64(52)), ir.DoubleType())

    return types.float64(types.int64), emit


@intrinsic
def exponent_of(_: Any, value: Any) -> Any:
    """The floor of a positive number's binary logarithm."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(builder.lshr(builder.bitcast(arguments[0], INT64), INT64(52)), INT64(1023))

    return types.int64(types.float64), emit

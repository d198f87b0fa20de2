"""Arithmetics: semirings over machine numbers, whose `plus` and `times` are vector instructions.

The functions here run while a kernel is compiled, and emit instructions through an LLVM `builder`. The instructions are
generic, and LLVM chooses those of the machine. A lane is one element of a vector.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import frozen
from llvmlite import binding, ir

from deductive.engine.jit.internals import cgutils, config

CPU_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
VECTOR_BYTES = 64 if "+avx512f" in CPU_FEATURES else 32

_INT64 = ir.IntType(64)
# The most numbers in one value of a user's semiring. One call of its plus or times handles this many lanes.
MOST_WORDS = 4
# Offsets in the table of a user's semiring: its zero and one, the addresses of its operations, and an error flag.
USERS_ZERO, USERS_ONE, USERS_PLUS, USERS_TIMES, USERS_FAILED = 0, MOST_WORDS, 8, 9, 10

# (builder, a, b, modulus) -> vector
Operation = Callable[[Any, Any, Any, Any], Any]


@frozen
class Arithmetic:
    """A semiring over machine numbers.

    Attributes:
        plus, times: each emits its operation on two vectors, lane by lane.
        scaled: whether the values of each level of the chart are stored divided by a power of two, against underflow.
        words: how many neighbouring lanes one value takes. Only a user's semiring can need more than one.
        is_users: whether it stands for a user's semiring. Its zero, one and operations are then in a table, whose
            address is passed in place of the modulus.
    """

    name: str
    dtype: type[np.floating[Any]]
    zero: float
    one: float
    plus: Operation
    times: Operation
    scaled: bool = False
    words: int = 1
    is_users: bool = False

    @property
    def reads_back(self) -> bool:
        """Whether `plus` is a maximum, so that a best proof can be read back from the chart's values."""
        return self.plus is _maximum

    @property
    def width(self) -> int:
        """The number of lanes in one machine vector."""
        return VECTOR_BYTES // np.dtype(self.dtype).itemsize


def constant(like: Any, value: float) -> Any:
    """A vector of the same type as `like`, with `value` in every lane."""
    return ir.Constant(like.type, [value] * like.type.count)


def spread(builder: Any, scalar: Any, count: int) -> Any:
    """Broadcast a scalar to a vector of `count` lanes."""
    first = builder.insert_element(ir.VectorType(scalar.type, count)(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), count)(None))


def larger(builder: Any, a: Any, b: Any, _: Any = None) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def smaller(builder: Any, a: Any, b: Any, _: Any = None) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _call(builder: Any, name: str, vector: Any, *others: Any, flags: tuple[str, ...] = ()) -> Any:
    """Call the LLVM intrinsic `llvm.NAME` on vectors of floats."""
    bits = 32 if vector.type.element == ir.FloatType() else 64
    signature = ir.FunctionType(vector.type, [vector.type] * (1 + len(others)))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{vector.type.count}f{bits}")
    return builder.call(function, [vector, *others], fastmath=flags)


def _maximum(builder: Any, a: Any, b: Any, _: Any) -> Any:
    # Written as a comparison, an update in place becomes a masked store, which is several times slower.
    return _call(builder, "maxnum", a, b, flags=("nnan", "nsz"))


def _add(builder: Any, a: Any, b: Any, _: Any) -> Any:
    return builder.fadd(a, b, flags=["contract"])


def _multiply(builder: Any, a: Any, b: Any, _: Any) -> Any:
    return builder.fmul(a, b, flags=["contract"])


def _log_add(builder: Any, a: Any, b: Any, _: Any) -> Any:
    """Emit log(exp(a) + exp(b))."""
    high, low = larger(builder, a, b), smaller(builder, a, b)
    both_live = builder.fcmp_ordered(">", low, constant(a, -math.inf))
    bits, result = builder.bitcast(both_live, ir.IntType(a.type.count)), cgutils.alloca_once_value(builder, high)
    # Each lane calls the C library twice, and most vectors have nothing to add.
    with builder.if_then(builder.icmp_unsigned("!=", bits, bits.type(0))):
        gap = builder.select(both_live, builder.fsub(low, high), constant(a, 0))
        more = _call(builder, "log", builder.fadd(constant(a, 1), _call(builder, "exp", gap)))
        builder.store(builder.select(both_live, builder.fadd(high, more), high), result)
    return builder.load(result)


def _multiply_counts(builder: Any, a: Any, b: Any, _: Any) -> Any:
    """Emit a product in which zero times anything is zero, infinity and NaN included."""
    zero = constant(a, 0)
    either_zero = builder.or_(builder.fcmp_ordered("==", a, zero), builder.fcmp_ordered("==", b, zero))
    return builder.select(either_zero, zero, builder.fmul(a, b))


def _add_residues(builder: Any, a: Any, b: Any, modulus: Any) -> Any:
    total, modulus = builder.fadd(a, b), spread(builder, modulus, a.type.count)
    return builder.select(builder.fcmp_ordered(">=", total, modulus), builder.fsub(total, modulus), total)


def _multiply_residues(builder: Any, a: Any, b: Any, modulus: Any) -> Any:
    product, modulus = builder.fmul(a, b), spread(builder, modulus, a.type.count)
    return builder.fsub(product, builder.fmul(_call(builder, "floor", builder.fdiv(product, modulus)), modulus))


def users_constant(builder: Any, like: Any, table: Any, which: int) -> Any:
    """A vector filled with the zero or the one of a user's semiring; `which` is USERS_ZERO or USERS_ONE."""
    pointer = builder.gep(_users_table(builder, table, ir.DoubleType()), [_INT64(which)])
    return tiled(builder, pointer, MOST_WORDS, like.type.count)


def tiled(builder: Any, pointer: Any, words: int, count: int) -> Any:
    """A vector of `count` lanes that repeats the `words` numbers at `pointer`."""
    kind = ir.VectorType(pointer.type.pointee, words)
    value = builder.load(builder.bitcast(pointer, kind.as_pointer()), align=4, typ=kind)
    return builder.shuffle_vector(value, value, ir.VectorType(ir.IntType(32), count)([k % words for k in range(count)]))


def _users_table(builder: Any, table: Any, element: Any) -> Any:
    return builder.inttoptr(builder.bitcast(table, _INT64), element.as_pointer())


def _users_operation(which: int) -> Operation:
    """The operation that calls a user's compiled plus or times, and notes in the table if it raised an error."""

    def emit(builder: Any, a: Any, b: Any, table: Any) -> Any:
        slots, pointer = _users_table(builder, table, _INT64), ir.DoubleType().as_pointer()
        address, failed = builder.load(builder.gep(slots, [_INT64(which)])), builder.gep(slots, [_INT64(USERS_FAILED)])
        function = builder.inttoptr(address, ir.FunctionType(_INT64, [pointer, pointer]).as_pointer())
        places = [cgutils.alloca_once(builder, a.type) for _ in range(2)]
        builder.store(a, places[0])
        builder.store(b, places[1])
        for lane in range(0, a.type.count, MOST_WORDS):
            status = builder.call(function, [builder.gep(builder.bitcast(p, pointer), [_INT64(lane)]) for p in places])
            builder.store(builder.or_(builder.load(failed), status), failed)
        return builder.load(places[0])

    return emit


MAX32 = Arithmetic("max32", np.float32, -math.inf, 0, _maximum, _add)
MAX64 = Arithmetic("max64", np.float64, -math.inf, 0, _maximum, _add)
SCALED_SUM = Arithmetic("scaled_sum", np.float64, 0, 1, _add, _multiply, scaled=True)
LOG_SUM = Arithmetic("log_sum", np.float64, -math.inf, 0, _log_add, _add)
# NaN stands for infinitely many, so that infinity can mean a finite count that overflowed.
COUNTS = Arithmetic("counts", np.float64, 0, 1, _add, _multiply_counts)
# Counts modulo a number below 2^26, whose products a float64 holds exactly.
RESIDUES = Arithmetic("residues", np.float64, 0, 1, _add_residues, _multiply_residues)
# Sums and products without scaling, for pruning's outside estimates, which need not be exact.
PLAIN32 = Arithmetic("plain32", np.float32, 0, 1, _add, _multiply)

USERS = {
    words: Arithmetic(
        f"users{words}",
        np.float64,
        math.nan,
        math.nan,
        _users_operation(USERS_PLUS),
        _users_operation(USERS_TIMES),
        words=words,
        is_users=True,
    )
    for words in (1, 2, MOST_WORDS)
}

ARITHMETICS = {
    arithmetic.name: arithmetic
    for arithmetic in (PLAIN32, MAX32, MAX64, SCALED_SUM, LOG_SUM, COUNTS, RESIDUES, *USERS.values())
}

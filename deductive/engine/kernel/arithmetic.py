"""Semirings as vector instructions. They are generic LLVM, so each machine gets its own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import frozen
from llvmlite import binding, ir
from numba.core import cgutils, config

_features = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
VECTOR_BYTES = 64 if "+avx512f" in _features else 32

# (builder, a, b, modulus) -> vector
Operation = Callable[[Any, Any, Any, Any], Any]


@frozen
class Arithmetic:
    """A semiring over machine numbers. If `scaled`, a stored value lacks its level's power of two."""

    name: str
    dtype: type[np.floating[Any]]
    zero: float
    one: float
    plus: Operation
    times: Operation
    scaled: bool = False

    @property
    def width(self) -> int:
        """Lanes in one vector."""
        return VECTOR_BYTES // np.dtype(self.dtype).itemsize


def constant(like: Any, value: float) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


def spread(builder: Any, scalar: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, count)(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), count)(None))


def larger(builder: Any, a: Any, b: Any, _: Any = None) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def smaller(builder: Any, a: Any, b: Any, _: Any = None) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _call(builder: Any, name: str, vector: Any, *others: Any, flags: tuple[str, ...] = ()) -> Any:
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
    zero = constant(a, 0)
    either_zero = builder.or_(builder.fcmp_ordered("==", a, zero), builder.fcmp_ordered("==", b, zero))
    return builder.select(either_zero, zero, builder.fmul(a, b))


def _add_residues(builder: Any, a: Any, b: Any, modulus: Any) -> Any:
    total, modulus = builder.fadd(a, b), spread(builder, modulus, a.type.count)
    return builder.select(builder.fcmp_ordered(">=", total, modulus), builder.fsub(total, modulus), total)


def _multiply_residues(builder: Any, a: Any, b: Any, modulus: Any) -> Any:
    product, modulus = builder.fmul(a, b), spread(builder, modulus, a.type.count)
    return builder.fsub(product, builder.fmul(_call(builder, "floor", builder.fdiv(product, modulus)), modulus))


MAX32 = Arithmetic("max32", np.float32, -math.inf, 0, _maximum, _add)
MAX64 = Arithmetic("max64", np.float64, -math.inf, 0, _maximum, _add)
SCALED_SUM = Arithmetic("scaled_sum", np.float64, 0, 1, _add, _multiply, scaled=True)
LOG_SUM = Arithmetic("log_sum", np.float64, -math.inf, 0, _log_add, _add)
# NaN stands for infinitely many, so that infinity can mean a finite count that overflowed.
COUNTS = Arithmetic("counts", np.float64, 0, 1, _add, _multiply_counts)
# Counts modulo a number below 2^26, whose products a float64 holds exactly.
RESIDUES = Arithmetic("residues", np.float64, 0, 1, _add_residues, _multiply_residues)
# For estimates, which need not be exact.
PLAIN32 = Arithmetic("plain32", np.float32, 0, 1, _add, _multiply)

ARITHMETICS = {each.name: each for each in (PLAIN32, MAX32, MAX64, SCALED_SUM, LOG_SUM, COUNTS, RESIDUES)}

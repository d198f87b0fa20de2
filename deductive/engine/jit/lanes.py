"""Vectors of semiring values. In kernels, `a + b` and `a * b` on them are the semiring's operations.

LLVM does not vectorize a max-plus reduction by itself, so the vectors are explicit. A lane is one element of a vector,
and it is live if it is not the semiring's zero. Kernels call the functions marked `@intrinsic`, without the first
parameter. An argument named `like` gives the result's size and arithmetic; its values are not read.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from deductive.engine.jit import arithmetic
from deductive.engine.jit.arithmetic import constant
from deductive.engine.jit.buffers import Buffer, element_pointer
from deductive.engine.jit.compiling import intrinsic

INT32, INT64 = ir.IntType(32), ir.IntType(64)


class Lanes(types.Type):  # type: ignore[misc]
    """The numba type of a vector of `count` numbers, which have the type and the arithmetic of `buffer`."""

    def __init__(self, buffer: Buffer, count: int) -> None:
        self.buffer, self.count = buffer, count
        super().__init__(f"Lanes({buffer}, {count})")


def _model(manager: Any, kind: Lanes) -> Any:
    vector = ir.VectorType(manager.lookup(kind.buffer.element).get_value_type(), kind.count)
    # The modulus rides along so that `+` and `*` can see it. LLVM removes it where they do not.
    return models.PrimitiveModel(manager, kind, ir.LiteralStructType([vector, ir.DoubleType()]))


register_model(Lanes)(_model)


def vector_of(builder: Any, lanes: Any) -> Any:
    """The bare LLVM vector in a `Lanes` value."""
    return builder.extract_value(lanes, 0)


def holding(builder: Any, lanes: Any, vector: Any) -> Any:
    """A copy of a `Lanes` value with another vector in it, and the same modulus."""
    return builder.insert_value(lanes, vector, 0)


def _constant(builder: Any, kind: Lanes, lanes: Any, users_place: int, value: float) -> Any:
    if kind.buffer.arithmetic.is_users:
        return arithmetic.users_constant(
            builder, vector_of(builder, lanes), builder.extract_value(lanes, 1), users_place
        )
    return constant(vector_of(builder, lanes), value)


def _zero(builder: Any, kind: Lanes, lanes: Any) -> Any:
    return _constant(builder, kind, lanes, arithmetic.USERS_ZERO, kind.buffer.arithmetic.zero)


def bits_of(builder: Any, mask: Any) -> Any:
    """A vector of truth values as an int64, with lane 0 in the lowest bit."""
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), INT64)


def _lower_operator(symbol: Callable[..., Any], name: str) -> None:
    """Make a Python operator on two `Lanes` mean their arithmetic's operation `name`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = arguments
        operation = getattr(signature.return_type.buffer.arithmetic, name)
        modulus = builder.extract_value(a, 1)
        return holding(builder, a, operation(builder, vector_of(builder, a), vector_of(builder, b), modulus))

    type_callable(symbol)(lambda _: lambda a, b: a if isinstance(a, Lanes) and a == b else None)
    lower_builtin(symbol, Lanes, Lanes)(emit)


for _symbol in (operator.add, operator.iadd):
    _lower_operator(_symbol, "plus")
for _symbol in (operator.mul, operator.imul):
    _lower_operator(_symbol, "times")


@intrinsic
def zeros(_: Any, buffer: Any, vectors: Any) -> Any:
    """The semiring's zero in every lane of that many machine vectors. Kernels pass the result on as `like`."""
    kind = Lanes(buffer, vectors.literal_value * buffer.arithmetic.width)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = context.get_value_type(kind)(ir.Undefined)
        lanes = builder.insert_value(lanes, builder.extract_value(arguments[0], 2), 1)
        return holding(builder, lanes, _zero(builder, kind, lanes))

    return kind(buffer, vectors), emit


@intrinsic
def ones(_: Any, like: Any) -> Any:
    """The semiring's one in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one = _constant(builder, like, arguments[0], arithmetic.USERS_ONE, like.buffer.arithmetic.one)
        return holding(builder, arguments[0], one)

    return like(like), emit


@intrinsic
def size_of(_: Any, lanes: Any) -> Any:
    """The number of lanes."""
    return types.int64(lanes), lambda *_: INT64(lanes.count)


@intrinsic
def spread(_: Any, value: Any, like: Any) -> Any:
    """Broadcast one number to every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return holding(builder, arguments[1], arithmetic.spread(builder, arguments[0], like.count))

    return like(like.buffer.element, like), emit


@intrinsic
def stored_value(_: Any, buffer: Any, number: Any, like: Any) -> Any:
    """Broadcast a buffer's value with this number to the whole vector. A user's value may take several lanes."""
    words = like.buffer.arithmetic.words

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, arguments[0], builder.mul(arguments[1], INT64(words)), words)
        return holding(builder, arguments[2], arithmetic.tiled(builder, pointer, words, like.count))

    return like(buffer, types.int64, like), emit


@intrinsic
def add_one(_: Any, buffer: Any, index: Any, lanes: Any) -> Any:
    """Add only the vector's first value to the one at `buffer[index]`, in the semiring.

    Overlapping stores of whole vectors would stall the loads that follow.
    """
    semiring = lanes.buffer.arithmetic

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, added = (
            element_pointer(context, builder, arguments[0], arguments[1], semiring.words),
            vector_of(builder, arguments[2]),
        )
        before = arithmetic.tiled(builder, pointer, semiring.words, lanes.count)
        total = semiring.plus(builder, before, added, builder.extract_value(arguments[2], 1))
        for word in range(semiring.words):
            builder.store(builder.extract_element(total, INT32(word)), builder.gep(pointer, [INT64(word)]))
        return context.get_dummy_value()

    return types.none(buffer, types.int64, lanes), emit


@intrinsic
def load(_: Any, buffer: Any, index: Any, like: Any) -> Any:
    """Read a vector that starts at `buffer[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = vector_of(builder, arguments[2]).type
        pointer = element_pointer(context, builder, arguments[0], arguments[1], like.count)
        loaded = builder.load(builder.bitcast(pointer, vector.as_pointer()), align=4, typ=vector)
        return holding(builder, arguments[2], loaded)

    return like(buffer, types.int64, like), emit


@intrinsic
def store(_: Any, buffer: Any, index: Any, lanes: Any) -> Any:
    """Write a vector, starting at `buffer[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = vector_of(builder, arguments[2])
        pointer = element_pointer(context, builder, arguments[0], arguments[1], lanes.count)
        builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(buffer, types.int64, lanes), emit


def _lane_test(builder: Any, kind: Lanes, comparison: str, limit: Any) -> Any:
    """A mask of the lanes whose index compares with `limit` in the given way."""
    limits = arithmetic.spread(builder, builder.trunc(limit, ir.IntType(kind.buffer.element.bitwidth)), kind.count)
    return builder.icmp_signed(comparison, limits.type(list(range(kind.count))), limits)


def _only(builder: Any, kind: Lanes, lanes: Any, mask: Any) -> Any:
    """Keep the lanes that are in the mask, and set the others to the semiring's zero."""
    return holding(builder, lanes, builder.select(mask, vector_of(builder, lanes), _zero(builder, kind, lanes)))


@intrinsic
def first_lanes(_: Any, lanes: Any, count: Any) -> Any:
    """Keep the first `count` lanes and zero the rest, as after a load that has run past the end of its row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _only(builder, lanes, arguments[0], _lane_test(builder, lanes, "<", arguments[1]))

    return lanes(lanes, types.int64), emit


@intrinsic
def lanes_between(_: Any, lanes: Any, first: Any, end: Any) -> Any:
    """Keep the lanes in `range(first, end)`, and zero the rest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        tests = _lane_test(builder, lanes, ">=", arguments[1]), _lane_test(builder, lanes, "<", arguments[2])
        return _only(builder, lanes, arguments[0], builder.and_(*tests))

    return lanes(lanes, types.int64, types.int64), emit


@intrinsic
def chosen_lanes(_: Any, lanes: Any, bits: Any) -> Any:
    """Keep the lanes whose bit is set in `bits`, and zero the rest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.trunc(arguments[1], ir.IntType(lanes.count))
        mask = builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes.count))
        return _only(builder, lanes, arguments[0], mask)

    return lanes(lanes, types.int64), emit


def live_mask(builder: Any, kind: Lanes, lanes: Any) -> Any:
    """A vector of truth values that says which lanes are not the semiring's zero."""
    return builder.fcmp_unordered("!=", vector_of(builder, lanes), _zero(builder, kind, lanes))


@intrinsic
def live_bits(_: Any, lanes: Any) -> Any:
    """An integer with a bit set for each lane that is not the semiring's zero."""
    return types.int64(lanes), lambda c, builder, s, arguments: bits_of(builder, live_mask(builder, lanes, *arguments))


@intrinsic
def smallest_live(_: Any, least: Any, lanes: Any) -> Any:
    """The minimum of `least` and `lanes` in each lane, ignoring those of `lanes` that are the semiring's zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        so_far, vector = (vector_of(builder, argument) for argument in arguments)
        live = builder.select(live_mask(builder, lanes, arguments[1]), vector, so_far)
        return holding(builder, arguments[0], arithmetic.smaller(builder, live, so_far))

    return least(least, lanes), emit


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """The numeric maximum in each lane, whatever the semiring."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return holding(builder, arguments[0], arithmetic.larger(builder, *(vector_of(builder, x) for x in arguments)))

    return a(a, b), emit


@intrinsic
def lane_sum(_: Any, lanes: Any) -> Any:
    """The numeric sum of all lanes, whatever the semiring."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = vector_of(builder, arguments[0])
        while (half := vector.type.count // 2) > 0:
            parts = (ir.VectorType(INT32, half)([*range(first, first + half)]) for first in (0, half))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, part) for part in parts))
        return builder.extract_element(vector, INT32(0))

    return lanes.buffer.element(lanes), emit

"""The nodes of a lowered kernel: expressions, accesses to the chart, statements and functions.

Python's operators build expressions, so that a lowering reads like the code that it stands for. `m` has the fields of
the kernel's memory and `v` has its variables: `m.step_groups[v.step + 1]` is an `Element` of a `Field`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeAlias

from attrs import frozen

from deductive.engine.plan.loops import Loop
from deductive.engine.plan.plan import Store
from deductive.logic.linear import Linear


class Expression:
    """A value that is known only when the kernel runs. `==` compares two trees, so use `apply` to build that test."""

    def __add__(self, other: Value) -> Apply:
        return apply("+", self, other)

    def __sub__(self, other: Value) -> Apply:
        return apply("-", self, other)

    def __mul__(self, other: Value) -> Apply:
        return apply("*", self, other)

    def __rmul__(self, other: int) -> Apply:
        return apply("*", other, self)

    def __lt__(self, other: Value) -> Apply:
        return apply("<", self, other)

    def __le__(self, other: Value) -> Apply:
        return apply("<=", self, other)

    def __gt__(self, other: Value) -> Apply:
        return apply(">", self, other)

    def __ge__(self, other: Value) -> Apply:
        return apply(">=", self, other)

    def __getitem__(self, index: Value) -> Element:
        return Element(self, index)


Value: TypeAlias = Expression | Linear | int | float


@frozen(order=False)
class Variable(Expression):
    """A local variable or, if its name is in capitals, a constant of the kernel library."""

    name: str


@frozen(order=False)
class Field(Expression):
    """An array or a number in the kernel's memory."""

    name: str


@frozen(order=False)
class Element(Expression):
    array: Expression
    index: Value


@frozen(order=False)
class Apply(Expression):
    """An operator, such as `+` or `and`, or a pure function, such as `max`, applied to its operands from the left."""

    operator: str
    operands: tuple[Value, ...]


@frozen(order=False)
class Call(Expression):
    """An operation of the kernel library, such as the reduction `sum_products`. It can read and write the memory."""

    name: str
    arguments: tuple[Value, ...]


@frozen
class Access:
    """Where an atom's items lie in the chart: its slab's coordinates and its lane, in terms of the loop variables.

    The row depends on the labels, so it is read from a table when the kernel runs.
    """

    store: Store
    slab: tuple[Linear, ...]
    lane: Linear

    @property
    def level(self) -> Linear:
        return self.slab[0]


@frozen(order=False)
class Locate(Expression):
    """One part of an access's address.

    `slab` and `level` are their numbers among all those of the chart. `cells` plus a row's number is where that row's
    address is kept. `offset` is the number of lanes that come before the access's in the row.
    """

    part: Literal["slab", "level", "cells", "offset"]
    access: Access


@frozen(order=False)
class Row(Expression):
    """The address of one row in an access's slab. It is 0 if the row has no items there."""

    access: Access
    row: Value


@frozen
class Assign:
    """Sets a target, or several at once."""

    target: Expression | tuple[Expression, ...]
    value: Value | tuple[Value, ...]


@frozen
class Update:
    """Adds to a target, or subtracts from it."""

    target: Expression
    operator: Literal["+", "-"]
    value: Value


@frozen
class If:
    condition: Value
    body: Block


@frozen
class While:
    condition: Value
    body: Block


@frozen
class Range:
    """A loop whose bounds are read from memory, such as one over the entries of a table. `stop` is excluded."""

    variable: Expression
    start: Value
    stop: Value
    body: Block
    step: int = 1


@frozen
class For:
    """A nest of loops with linear bounds, outermost first. With no loops, the body runs once.

    Attributes:
        rolled: whether the compiler is asked not to unroll the innermost loop.
        symbols: the value of each name in the bounds that is neither a loop variable nor a size.
    """

    loops: tuple[Loop, ...]
    body: Block
    rolled: bool = False
    symbols: tuple[tuple[str, Expression], ...] = ()


@frozen
class AllLanes:
    """Runs the body once for all the lanes of a loop, if it has any. They go from `v.lane` to before `v.end`."""

    loop: Loop
    body: Block


@frozen
class Jump:
    """Leaves the innermost loop, or goes on to its next round."""

    kind: Literal["break", "continue"]


@frozen
class Return:
    value: Value


@frozen
class RunStep:
    """Calls the `StepFunction` that has this name and step, with the variables named as its parameters."""

    name: str
    step: int


@frozen
class Comment:
    text: str


Statement: TypeAlias = Assign | Update | If | While | Range | For | AllLanes | Jump | Return | Call | RunStep | Comment
Block: TypeAlias = list[Statement]


@frozen
class StepFunction:
    """One pass over one step. Its body finds the step's number in `v.step`.

    Attributes:
        sizes: the names that its loops give to the largest position of each sort.
        stores: those that it accesses, the head's first.
    """

    name: str
    step: int
    parameters: tuple[str, ...]
    body: Block
    sizes: tuple[str, ...]
    stores: tuple[Store, ...]


@frozen
class Function:
    """A function that the rest of the kernel can `Call`."""

    name: str
    parameters: tuple[str, ...]
    body: Block


@frozen
class EntryFunction:
    """A function that Python calls. It returns False to be called again; reaching its end means that it is done."""

    name: str
    body: Block


# A function comes before those that call it.
Kernel: TypeAlias = list[StepFunction | Function | EntryFunction | Comment]


class _Names:
    def __init__(self, node: Callable[[str], Expression]) -> None:
        self._node = node

    def __getattr__(self, name: str) -> Expression:
        return self._node(name)


m, v = _Names(Field), _Names(Variable)


def apply(operator: str, *operands: Value) -> Apply:
    return Apply(operator, operands)


def call(name: str, *arguments: Value) -> Call:
    return Call(name, arguments)


def store_field(store: Store, name: str) -> Element:
    """One of the numbers that give a store's shape for the problems at hand, such as its `HIGHEST_LEVEL`."""
    return m.stores[store.number * v.STORE_FIELDS + Variable(name)]


def limits(loop: Loop) -> tuple[Apply, Apply]:
    """The first value of a loop's variable, and the one after its last."""
    starts: list[Value] = []
    stops: list[Value] = []
    for bound in loop.bounds:
        k, rest = bound.coefficient(loop.name), bound.without(loop.name)
        if k > 0:
            starts.append(-rest if k == 1 else apply("//", -rest + (k - 1), k))
        else:
            stops.append(rest + 1 if k == -1 else apply("//", rest - k, -k))
    return apply("max", *starts), apply("min", *stops)

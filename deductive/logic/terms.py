"""What stands in an item's fields: variables, constants, terms made from them, and conditions on them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any, NoReturn, Protocol

from attrs import frozen

from deductive.errors import RuleError
from deductive.logic.linear import Linear
from deductive.logic.sorts import Numeric, Sort


@frozen
class Constant:
    """A label written into a rule."""

    value: Hashable

    @property
    def names(self) -> list[str]:
        return []

    @property
    def variable(self) -> None:
        return None

    def __str__(self) -> str:
        return repr(self.value)


Argument = Linear | Constant

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def value_of(argument: Argument, binding: Mapping[str, Any]) -> Any:
    """The value of a field, given the value of each variable."""
    if isinstance(argument, Constant):
        return argument.value
    return binding[name] if (name := argument.variable) else argument.evaluate(binding)


class Maker(Protocol):
    """What computes a `Definition` from its arguments: a `Constructor`, or a `computed` function."""

    def make(self, arguments: tuple[Any, ...], /) -> Any: ...


@frozen
class Definition:
    """A nested term or a function call in a rule, such as `over(A, B)`.

    The rule treats it as one more variable, whose `name` is that text and whose value `maker` computes.
    """

    name: str
    maker: Maker
    arguments: tuple[Argument, ...]

    @property
    def names(self) -> list[str]:
        return [name for argument in self.arguments for name in argument.names]


Definitions = tuple[Definition, ...]


def definitions_in(parts: Iterable[object]) -> Definitions:
    """The definitions in any terms, atoms and conditions among `parts`, each once, inner ones first."""
    return tuple(dict.fromkeys(definition for part in parts for definition in getattr(part, "definitions", ())))


@frozen
class Condition:
    """A side condition, such as `i < j` or `A != B`. Multiply it into a rule's premises."""

    left: Argument
    comparison: str
    right: Argument
    definitions: Definitions = ()

    @property
    def names(self) -> list[str]:
        return self.left.names + self.right.names

    def holds(self, binding: Mapping[str, Any]) -> bool:
        return bool(COMPARISONS[self.comparison](value_of(self.left, binding), value_of(self.right, binding)))

    def __bool__(self) -> bool:
        raise RuleError(f"`{self}` has no truth value: give each condition its own factor, (i < j) * (j < k)")

    def __and__(self, _: object) -> bool:
        return bool(self)

    __or__ = __and__

    def __str__(self) -> str:
        return f"{self.left} {self.comparison} {self.right}"


@frozen(eq=False, repr=False)
class Term:
    """A variable, or a linear expression in variables, as users write it. Comparing one gives a `Condition`."""

    linear: Linear
    definitions: Definitions = ()

    def __add__(self, other: Term | int) -> Term:
        if isinstance(other, Term):
            return Term(self.linear + other.linear, definitions_in([self, other]))
        return Term(self.linear + self._integer(other), self.definitions)

    def __mul__(self, factor: Any) -> Term:
        if hasattr(factor, "is_premise"):
            return NotImplemented
        return Term(self.linear * self._integer(factor), self.definitions)

    __radd__ = __add__
    __rmul__ = __mul__

    def _no_such_arithmetic(self, *_: object) -> NoReturn:
        raise RuleError(f"`{self}` can be added, and multiplied by integers; for more, use a computed function")

    __floordiv__ = __truediv__ = __mod__ = __pow__ = __abs__ = __and__ = __or__ = __lshift__ = __rshift__ = (
        _no_such_arithmetic
    )

    def __neg__(self) -> Term:
        return self * -1

    def __sub__(self, other: Term | int) -> Term:
        return -(-self + other)

    def __rsub__(self, other: int) -> Term:
        return -self + other

    def __lt__(self, other: Term | int) -> Condition:
        return self._compared("<", other)

    def __le__(self, other: Term | int) -> Condition:
        return self._compared("<=", other)

    def __gt__(self, other: Term | int) -> Condition:
        return self._compared(">", other)

    def __ge__(self, other: Term | int) -> Condition:
        return self._compared(">=", other)

    def __eq__(self, other: object) -> Condition:  # type: ignore[override]
        return self._compared("==", other)

    def __ne__(self, other: object) -> Condition:  # type: ignore[override]
        return self._compared("!=", other)

    def __repr__(self) -> str:
        return str(self.linear)

    def _compared(self, comparison: str, other: object) -> Condition:
        return Condition(self.linear, comparison, as_argument(other), definitions_in([self, other]))

    def _integer(self, other: object) -> int:
        if not isinstance(other, Integral):
            raise RuleError(
                f"cannot combine `{self}` with `{other!r}`: positions can be added to each other "
                "and to integers, and multiplied by integers; for more, use a computed function"
            )
        return int(other)


def defined(definition: Definition, inner: Definitions) -> Term:
    """The term that stands for a definition. `inner` has the definitions within its arguments."""
    return Term(Linear.of(definition.name), (*inner, definition))


def as_argument(written: object, sort: Sort | None = None) -> Argument:
    """Turn what a user wrote in a field into an argument. An integer is a label unless `sort` is numeric."""
    if isinstance(written, Term):
        return written.linear
    if isinstance(sort, Numeric) and isinstance(written, Integral):
        return Linear((), int(written))
    return Constant(written)


def variables(names: str) -> tuple[Term, ...]:
    """Make variables for use in rules: `A, B, i, j = variables("A B i j")`.

    In each rule, a variable takes its sort from the fields that it stands in.

    Args:
        names: Python identifiers, separated by spaces or commas.

    Returns:
        A tuple with a variable for each name, even if there is only one.

    Raises:
        RuleError: if a name is not an identifier, or is listed twice.
    """
    listed = names.replace(",", " ").split()
    for name in listed:
        if not name.isidentifier():
            raise RuleError(f"{name!r} cannot name a variable: use letters, digits and underscores")
        if listed.count(name) > 1:
            raise RuleError(f"the variable {name} is listed twice")
    return tuple(Term(Linear.of(name)) for name in listed)

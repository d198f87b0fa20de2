"""What stands in an item's fields: sorts, variables, constants, and conditions on them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Mapping
from numbers import Integral
from typing import Any

from attrs import frozen

from deductive.errors import RuleError
from deductive.logic.linear import Linear


@frozen(cache_hash=True)
class Sort:
    """The kind of value that a field holds. A variable has one sort throughout a rule."""

    name: str


class Labels(Sort):
    """A sort of hashable values with no arithmetic: nonterminals, words, states."""


class Positions(Sort):
    """A sort of places in an input, from 0 to the largest that the input mentions."""


Symbol = Labels("Symbol")
Position = Positions("Position")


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
    if isinstance(argument, Constant):
        return argument.value
    return binding[name] if (name := argument.variable) else argument.evaluate(binding)


@frozen
class Condition:
    """A side condition, such as `i < j` or `A != B`. Multiply it into a rule's premises."""

    left: Argument
    comparison: str
    right: Argument

    @property
    def names(self) -> list[str]:
        return self.left.names + self.right.names

    def holds(self, binding: Mapping[str, Any]) -> bool:
        return bool(COMPARISONS[self.comparison](value_of(self.left, binding), value_of(self.right, binding)))

    def __bool__(self) -> bool:
        raise RuleError(f"`{self}` has no truth value: give each condition its own factor, (i < j) * (j < k)")

    def __str__(self) -> str:
        return f"{self.left} {self.comparison} {self.right}"


@frozen(eq=False, repr=False)
class Term:
    """A variable or a sum of them, as users write it: its comparisons give conditions."""

    linear: Linear

    def __add__(self, other: Term | int) -> Term:
        if isinstance(other, Term):
            return Term(self.linear + other.linear)
        return Term(self.linear + self._integer(other))

    def __mul__(self, factor: int) -> Term:
        return Term(self.linear * self._integer(factor))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Term:
        return self * -1

    def __sub__(self, other: Term | int) -> Term:
        return -(-self + other)

    def __rsub__(self, other: int) -> Term:
        return -self + other

    def __lt__(self, other: Term | int) -> Condition:
        return Condition(self.linear, "<", as_argument(other))

    def __le__(self, other: Term | int) -> Condition:
        return Condition(self.linear, "<=", as_argument(other))

    def __gt__(self, other: Term | int) -> Condition:
        return Condition(self.linear, ">", as_argument(other))

    def __ge__(self, other: Term | int) -> Condition:
        return Condition(self.linear, ">=", as_argument(other))

    def __eq__(self, other: object) -> Condition:  # type: ignore[override]
        return Condition(self.linear, "==", as_argument(other))

    def __ne__(self, other: object) -> Condition:  # type: ignore[override]
        return Condition(self.linear, "!=", as_argument(other))

    def __repr__(self) -> str:
        return str(self.linear)

    def _integer(self, other: object) -> int:
        if not isinstance(other, Integral):
            raise RuleError(
                f"cannot combine `{self}` with `{other!r}`: positions can be added to each other "
                "and to integers, and multiplied by integers"
            )
        return int(other)


def as_argument(written: object, sort: Sort | None = None) -> Argument:
    if isinstance(written, Term):
        return written.linear
    if isinstance(sort, Positions) and isinstance(written, Integral):
        return Linear((), int(written))
    return Constant(written)


def variables(names: str) -> tuple[Term, ...]:
    """Variables for rules: `A, B, i, j = variables("A B i j")`. Each takes its sort from where it stands."""
    found = names.replace(",", " ").split()
    for name in found:
        if not name.isidentifier():
            raise RuleError(f"{name!r} cannot name a variable: use letters, digits and underscores")
        if found.count(name) > 1:
            raise RuleError(f"the variable {name} is listed twice")
    return tuple(Term(Linear.of(name)) for name in found)

"""Integer linear expressions over named variables: all the arithmetic that positions have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from attrs import frozen


@frozen(cache_hash=True)
class Linear:
    """An integer expression such as `2 * i - j + 1`.

    Attributes:
        terms: each variable's name with its coefficient, which is never zero, in order of the names.
    """

    terms: tuple[tuple[str, int], ...] = ()
    constant: int = 0

    @staticmethod
    def of(name: str) -> Linear:
        """The expression that is just this variable."""
        return Linear(((name, 1),))

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.terms]

    @property
    def variable(self) -> str | None:
        """The variable's name, if this is a variable and nothing more."""
        if len(self.terms) == 1 and self.terms[0][1] == 1 and not self.constant:
            return self.terms[0][0]
        return None

    def coefficient(self, name: str) -> int:
        for other, coefficient in self.terms:
            if other == name:
                return coefficient
        return 0

    def without(self, name: str) -> Linear:
        """The expression with this variable's term left out."""
        return Linear(tuple(term for term in self.terms if term[0] != name), self.constant)

    def substitute(self, values: Mapping[str, Linear]) -> Linear:
        result = Linear(tuple(term for term in self.terms if term[0] not in values), self.constant)
        for name, coefficient in self.terms:
            if name in values:
                result += values[name] * coefficient
        return result

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """The value, given a number or an array for each variable."""
        total = self.constant
        for name, coefficient in self.terms:
            total = total + (values[name] if coefficient == 1 else coefficient * values[name])
        return total

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.terms, self.constant + other)
        total = dict(self.terms)
        for name, coefficient in other.terms:
            total[name] = total.get(name, 0) + coefficient
        terms = tuple(sorted(term for term in total.items() if term[1]))
        return Linear(terms, self.constant + other.constant)

    def __mul__(self, factor: int) -> Linear:
        if factor == 1:
            return self
        terms = tuple((name, coefficient * factor) for name, coefficient in self.terms) if factor else ()
        return Linear(terms, self.constant * factor)

    def __neg__(self) -> Linear:
        return self * -1

    def __sub__(self, other: Linear | int) -> Linear:
        return self + -other

    def __str__(self) -> str:
        parts = [(name if abs(k) == 1 else f"{abs(k)} * {name}", k) for name, k in self.terms]
        if self.constant or not parts:
            parts.append((str(abs(self.constant)), self.constant))
        parts.sort(key=lambda part: part[1] < 0)
        text = " ".join(f"{'-' if sign < 0 else '+'} {part}" for part, sign in parts)
        return text[2:] if text[0] == "+" else f"-{text[2:]}"

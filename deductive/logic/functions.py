"""Fields that are made from other fields: by constructors of nested labels, and by the user's functions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from numbers import Integral
from typing import Any

from attrs import field, frozen

from deductive.errors import RuleError
from deductive.logic.sorts import Labels, Number, Sort
from deductive.logic.terms import Definition, Term, as_argument, defined, definitions_in


@frozen(repr=False, init=False)
class Constructor:
    """Builds nested labels in a rule's conclusion, and takes them apart in a premise.

    Called on labels, it returns a `Compound`. Called on variables, it returns a term for use in a rule.

    >>> Category = Labels("Category")
    >>> over = Constructor("over", Category, Category, result=Category, show="{}/{}")
    >>> over(over("S", "NP"), "NP")
    (S/NP)/NP

    Args:
        name: the constructor's name.
        *parts: the sort of each part, which is a sort of `Labels` or is `Number`.
        result: the sort of the labels that it builds.
        show: a format with `{}` for each part, to print its labels by. The default is `name(part, …)`.

    Raises:
        RuleError: if there are no parts, or a sort is of the wrong kind.
    """

    name: str
    parts: tuple[Sort, ...]
    result: Labels
    show: str | None = field(eq=False)

    def __init__(self, name: str, *parts: Sort, result: Labels, show: str | None = None) -> None:
        if not parts or not isinstance(result, Labels) or not all(isinstance(p, Labels) or p == Number for p in parts):
            raise RuleError(f"the constructor {name} must make a sort of Labels from one or more Labels or Number")
        self.__attrs_init__(name, parts, result, show)

    def __call__(self, *parts: Any) -> Any:
        if len(parts) != len(self.parts):
            raise RuleError(f"wrong arity: {self.name} takes {len(self.parts)} parts, not {len(parts)}")
        if any(isinstance(part, Term) for part in parts):
            arguments = tuple(map(as_argument, parts, self.parts))
            inner = definitions_in(parts)
            makers = {definition.name: definition.maker for definition in inner}
            texts = (
                _nested(str(a), makers.get(a.variable or "") or getattr(p, "constructor", None))
                for a, p in zip(arguments, parts, strict=True)
            )
            return defined(Definition(self.text(texts), self, arguments), inner)
        for part, sort in zip(parts, self.parts, strict=True):
            if not isinstance(part, Integral if sort == Number else Hashable):
                raise RuleError(f"mixed sorts: {part!r} in {self.name} is no {sort.name}")
        return Compound(self, parts)

    def text(self, parts: Iterable[str]) -> str:
        """How a label is printed, given how its parts are."""
        return self.show.format(*parts) if self.show else f"{self.name}({', '.join(parts)})"

    def make(self, parts: tuple[Any, ...]) -> Compound:
        """Build a label from its parts, without checking them."""
        return Compound(self, parts)

    def __repr__(self) -> str:
        return f"<Constructor {self.name}>"


def _nested(text: str, maker: object) -> str:
    """Put a part's text in parentheses if its constructor has a format of its own, such as an infix."""
    return f"({text})" if isinstance(maker, Constructor) and maker.show else text


@frozen(repr=False, eq=False)
class Compound:
    """A nested label, which a `Constructor` has built from its `parts`.

    It may be nested more deeply than Python can recurse, so comparing and printing use loops.
    """

    constructor: Constructor
    parts: tuple[Any, ...]
    _hash: int = field(init=False)

    @_hash.default
    def _hash_once(self) -> int:
        return hash((self.constructor, self.parts))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        pending: list[tuple[object, object]] = [(self, other)]
        while pending:
            a, b = pending.pop()
            if a is b:
                continue
            if isinstance(a, Compound) and isinstance(b, Compound):
                if a._hash != b._hash or a.constructor != b.constructor:
                    return False
                pending += zip(a.parts, b.parts, strict=True)
            elif isinstance(a, Compound) or isinstance(b, Compound) or a != b:
                return False
        return True

    def from_the_leaves(self) -> list[Compound]:
        """This term and the terms within it, each after its parts."""
        order: dict[Compound, None] = {}
        pending = [self]
        while pending:
            unseen = [part for part in pending[-1].parts if isinstance(part, Compound) and part not in order]
            if unseen:
                pending += unseen
            else:
                order[pending.pop()] = None
        return list(order)

    def __repr__(self) -> str:
        texts: dict[Compound, str] = {}
        for term in self.from_the_leaves():
            texts[term] = term.constructor.text(
                _nested(texts[p], p.constructor) if isinstance(p, Compound) else str(p) for p in term.parts
            )
        return texts[self]


@frozen(repr=False)
class Computed:
    """A user's function from integers to an integer, as `computed` wraps it for use in rules."""

    function: Callable[..., int]

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "function").strip("<>")

    def __call__(self, *numbers: Any) -> Any:
        if not any(isinstance(number, Term) for number in numbers):
            return self.function(*numbers)
        arguments = tuple(as_argument(number, Number) for number in numbers)
        text = f"{self.name}({', '.join(map(str, arguments))})"
        return defined(Definition(text, self, arguments), definitions_in(numbers))

    def make(self, numbers: tuple[Any, ...]) -> int:
        """Call the function on NumPy's 64-bit integers, so that the interpreter overflows just as a kernel does."""
        import numpy as np

        try:
            with np.errstate(divide="raise", over="ignore"):
                result = self.function(*map(np.int64, numbers))
        except Exception as error:
            raise RuleError(f"{self.name}({', '.join(map(str, numbers))}) raised an error: {error}") from error
        if not isinstance(result, Integral | np.bool_):
            raise RuleError(f"{self.name} returns {result}: a computed field must be an integer or a truth value")
        return int(result)

    def __repr__(self) -> str:
        return f"<computed {self.name}>"


def computed(function: Callable[..., int]) -> Computed:
    """Let rules call a function of positions and numbers, in a field or in a condition. Use it as a decorator.

    Args:
        function: takes integers, and returns an integer or a truth value. numba must be able to compile it.

    Returns:
        A callable that gives a term when it is called on variables, and the function's result when called on numbers.
    """
    return Computed(function)

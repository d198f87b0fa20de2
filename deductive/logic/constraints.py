"""Items and facts that a proof must have, or must not have."""

from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

from attrs import field, frozen

from deductive.errors import InputError
from deductive.logic.rules import Atom, Item, Relation
from deductive.logic.terms import Constant


def _as_set(labels: Iterable[Hashable]) -> frozenset[Hashable]:
    return frozenset(labels)


@frozen
class AnyOf:
    """Stands for any one of several labels in a field of a constraint, as in `span[AnyOf(["NP", "S"]), 0, 2]`.

    Args:
        labels: the labels that match.
    """

    labels: frozenset[Hashable] = field(converter=_as_set)


@frozen
class Pattern:
    """One constraint's items or facts: for each field, the values that match, or None if all do."""

    relation: Relation
    fields: tuple[frozenset[Any] | None, ...]

    def matches(self, item: Item) -> bool:
        pairs = zip(self.fields, item.fields, strict=False)
        return item.relation is self.relation and all(allowed is None or value in allowed for allowed, value in pairs)


def _pattern(written: object) -> Pattern:
    """Turn an item or an atom that the user wrote into a pattern, or raise `InputError`."""
    if isinstance(written, Item):
        return Pattern(written.relation, tuple(frozenset([value]) for value in written.fields))
    if not isinstance(written, Atom) or len(written.arguments) != len(written.relation.sorts):
        raise InputError(f"{written!r} is no constraint: write an item, as in span['NP', 0, 2] or span[A, 0, 2]")
    names = written.names
    if (
        written.definitions
        or len(set(names)) < len(names)
        or any(a.names and not a.variable for a in written.arguments)
    ):
        raise InputError(f"in the constraint {written}, each field must be a value or a variable of its own")
    values = [argument.value if isinstance(argument, Constant) else argument.constant for argument in written.arguments]
    if not all(isinstance(values[field], Integral | AnyOf) for field in written.relation.position_fields):
        raise InputError(f"the constraint {written} has a label in place of a position; it is {written.relation}")
    fields: list[frozenset[Any] | None] = []
    for argument, value in zip(written.arguments, values, strict=True):
        if argument.names:
            fields.append(None)
        elif isinstance(value, AnyOf):
            fields.append(value.labels)
        else:
            fields.append(frozenset([value]))
    return Pattern(written.relation, tuple(fields))


def _several(written: Any) -> Iterable[object]:
    """The members of a collection of constraints, or a single constraint in a list."""
    return written if isinstance(written, Iterable) and not isinstance(written, Item | Relation | str) else [written]


def _patterns(written: object) -> frozenset[Pattern]:
    return frozenset(map(_pattern, _several(written)))


def _requirements(written: object) -> tuple[frozenset[Pattern], ...]:
    return tuple(dict.fromkeys(map(_patterns, _several(written))))


@frozen(kw_only=True)
class Constraints:
    """Restricts a run to the proofs that contain some items or facts, and lack others.

    Pass it as `solver.run(…, constraints=Constraints(require=[span["NP", 0, 2]]))`. In each item or fact, a variable
    matches any value, and `AnyOf` matches several.

    Args:
        require: items or facts that a proof must all contain. A list in place of one of them asks for any of its
            members.
        forbid: items or facts that a proof must not contain.

    Raises:
        InputError: if one is not an item or a fact, or has a field that is neither a value nor a variable of its own.
    """

    require: tuple[frozenset[Pattern], ...] = field(default=(), converter=_requirements)
    forbid: frozenset[Pattern] = field(default=(), converter=_patterns)

    @property
    def patterns(self) -> frozenset[Pattern]:
        """All the patterns, required and forbidden."""
        return self.forbid.union(*self.require)

    def __bool__(self) -> bool:
        return bool(self.require or self.forbid)

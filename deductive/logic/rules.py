"""Relations, the atoms made from them, and rules; and the operators that let users write them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple, NoReturn

from attrs import field, frozen

from deductive.errors import RuleError
from deductive.logic.functions import Computed, Constructor
from deductive.logic.linear import Linear
from deductive.logic.sorts import Labels, Number, Positions, Sort
from deductive.logic.terms import Argument, Condition, Definitions, Term, as_argument, definitions_in, value_of


@frozen(eq=False, repr=False)
class Relation:
    """A type of item, or an input. `System.item` and `System.input` make one.

    Subscript it to write an atom, `span[A, i, j]`, and add to that to declare a rule.

    Attributes:
        name: its name, which for an input is also the keyword that its facts are given by.
        field_names: the name of each field; `field1` and so on for those that were given none.
        sorts: the sort of each field.
        is_input: whether its facts are given, and not derived by rules.
        declare: the system's function that `atom += …` calls to add rules.
        per_run: whether an input is given to each run, although it has no positions.
        is_range: whether it is the input of `System.positions`, which holds every position.
        label_fields: the indices of the fields that hold labels.
        position_fields: the indices of the fields that hold positions.
    """

    name: str
    field_names: tuple[str, ...]
    sorts: tuple[Sort, ...]
    is_input: bool = False
    declare: Callable[[Atom, object], None] | None = None
    per_run: bool = field(default=False, kw_only=True)
    is_range: bool = field(default=False, kw_only=True)
    label_fields: tuple[int, ...] = field(init=False)
    position_fields: tuple[int, ...] = field(init=False)

    @label_fields.default
    def _label_fields(self) -> tuple[int, ...]:
        return tuple(k for k, sort in enumerate(self.sorts) if isinstance(sort, Labels))

    @position_fields.default
    def _position_fields(self) -> tuple[int, ...]:
        return tuple(k for k, sort in enumerate(self.sorts) if isinstance(sort, Positions))

    @property
    def label_sorts(self) -> tuple[Sort, ...]:
        return tuple(self.sorts[k] for k in self.label_fields)

    @property
    def position_sorts(self) -> tuple[Sort, ...]:
        return tuple(self.sorts[k] for k in self.position_fields)

    @property
    def is_fixed(self) -> bool:
        """Whether it is a fixed input: one that is given when the solver is made, and serves every problem."""
        return self.is_input and not self.position_fields and not self.per_run

    @property
    def is_declared(self) -> bool:
        """Whether a user declared it. The planner's own relations are not declared, and users never see them."""
        return self.declare is not None

    def __getitem__(self, written: object) -> Atom:
        fields = written if isinstance(written, tuple) else (written,)
        # A wrong arity is let through here, so that the error can show the whole rule.
        sorts = self.sorts + (None,) * len(fields)
        return Atom(self, tuple(map(as_argument, fields, sorts)), definitions_in(fields))

    def __setitem__(self, written: object, addition: object) -> None:
        assert self.declare is not None
        self.declare(self[written], addition)

    def __call__(self, *_: object) -> NoReturn:
        raise RuleError(f"an atom takes square brackets: {self}")

    def __iter__(self) -> Any:
        raise TypeError(f"{self.name} is a relation; its items are in a chart")

    def __repr__(self) -> str:
        fields = zip(self.field_names, self.sorts, strict=True)
        return _show(self, (s.name if n == f"field{k}" else f"{n}: {s.name}" for k, (n, s) in enumerate(fields, 1)))


class Item(NamedTuple):
    """A relation with a value in each field: a proved item, or a fact of an input."""

    relation: Relation
    fields: tuple[Any, ...]

    @property
    def labels(self) -> tuple[Any, ...]:
        return tuple(self.fields[k] for k in self.relation.label_fields)

    @property
    def positions(self) -> tuple[int, ...]:
        return tuple(self.fields[k] for k in self.relation.position_fields)

    def __repr__(self) -> str:
        return _show(self.relation, map(repr, self.fields))


class _Premises:
    """The arithmetic of a rule's right side: `*` joins premises, and `+` lists alternatives."""

    is_premise = True

    def __mul__(self, other: object) -> Body:
        return Body(tuple(a + b for a in as_body(self).products for b in as_body(other).products))

    def __rmul__(self, other: object) -> Body:
        return as_body(other) * self

    def __add__(self, other: object) -> Body:
        return Body(as_body(self).products + as_body(other).products)

    def __radd__(self, other: object) -> Body:
        return as_body(other) + self


@frozen(repr=False)
class Atom(_Premises):
    """A relation applied to variables and constants, such as `span[A, i, j + 1]`."""

    relation: Relation
    arguments: tuple[Argument, ...]
    definitions: Definitions = ()

    @property
    def names(self) -> list[str]:
        """The names of its variables, in order and with repeats."""
        return [name for argument in self.arguments for name in argument.names]

    @property
    def labels(self) -> tuple[Argument, ...]:
        return tuple(self.arguments[k] for k in self.relation.label_fields)

    @property
    def label_names(self) -> list[str]:
        return [name for argument in self.labels for name in argument.names]

    @property
    def positions(self) -> tuple[Linear, ...]:
        arguments = (self.arguments[k] for k in self.relation.position_fields)
        return tuple(argument for argument in arguments if isinstance(argument, Linear))

    @property
    def position_names(self) -> list[str]:
        return [name for argument in self.positions for name in argument.names]

    def ground(self, binding: Mapping[str, Any]) -> Item:
        """The item that this atom stands for when its variables have these values."""
        return Item(self.relation, tuple(value_of(argument, binding) for argument in self.arguments))

    def __iadd__(self, other: object) -> Any:
        return Addition(as_body(other))

    def __repr__(self) -> str:
        return _show(self.relation, map(str, self.arguments))


@frozen
class Needed(_Premises):
    """A premise that is wrapped in `needed`. A `Rule` keeps such premises in `filters`."""

    atom: Atom


def needed(item: Atom) -> Needed:
    """Mark a premise as a filter: the rule applies only once the item is proved, but does not use its value.

    This serves to spare work, as Earley's predictions do. The engine may ignore `needed`, so removing it must not
    change the goal's value: the items of any proof of the goal must prove the needed item too.

    Args:
        item: an atom of a type of item, as in `needed(wanted[A, i])`.

    Returns:
        A factor to multiply into a rule's premises.

    Raises:
        RuleError: if `item` is an input, or is no atom.
    """
    if not isinstance(item, Atom) or item.relation.is_input:
        raise RuleError(f"needed takes an item, as in needed(wanted[A, i]), not {item!r}")
    return Needed(item)


Factor = Atom | Needed | Condition | Real


@frozen
class Body(_Premises):
    """A sum of products of premises, conditions and constant weights."""

    products: tuple[tuple[Factor, ...], ...]


@frozen
class Addition:
    """The result of `head += body`. Python then assigns it to `head`, and that assignment declares the rules."""

    body: Body


def as_body(written: object) -> Body:
    """Turn what stands on the right of `+=` into a `Body`. A bare call of a computed function is a condition."""
    if isinstance(written, Body):
        return written
    if isinstance(written, Atom | Needed | Condition | Real):
        return Body(((written,),))
    if isinstance(written, Term) and any(
        definition.name == written.linear.variable and isinstance(definition.maker, Computed)
        for definition in written.definitions
    ):
        return Body(((written != 0,),))
    if isinstance(written, Relation):
        raise RuleError(f"the premise {written.name} lacks its fields: it is declared as {written}")
    raise RuleError(f"{written!r} cannot be a premise: multiply atoms, conditions and numbers")


@frozen(repr=False)
class Rule:
    """An inference rule: `head += weight * premises`, for each value of the variables that meets the conditions.

    Attributes:
        head: the conclusion.
        premises: the items and facts whose values are multiplied, in the order written.
        conditions: the side conditions, such as `i < j`.
        weight: a constant factor.
        filters: the premises that are wrapped in `needed`.
    """

    head: Atom
    premises: tuple[Atom, ...]
    conditions: tuple[Condition, ...] = ()
    weight: Any = 1
    filters: tuple[Atom, ...] = ()

    @property
    def atoms(self) -> tuple[Atom, ...]:
        """The head, then the premises, then the filters."""
        return (self.head, *self.premises, *self.filters)

    @property
    def definitions(self) -> Definitions:
        return definitions_in([*self.atoms, *self.conditions])

    @property
    def sorts(self) -> dict[str, Sort]:
        """The sort of each variable."""
        sorts: dict[str, Sort] = {}
        for argument, sort, _ in placed_arguments(self.atoms, self.definitions):
            sorts.update((name, sort) for name in argument.names if sorts.get(name, Number) == Number)
        return sorts

    @property
    def is_plain(self) -> bool:
        """Whether it has labels and positions alone, with no nested term, function or number."""
        return not self.definitions and all(Number not in atom.relation.sorts for atom in self.atoms)

    @property
    def side_conditions(self) -> list[str]:
        """The filters and the conditions, as they are printed."""
        return [*(f"needed({atom})" for atom in self.filters), *(f"({c})" for c in self.conditions)]

    def __repr__(self) -> str:
        factors = [*map(str, self.premises), *self.side_conditions]
        if self.weight != 1 or not factors:
            factors.insert(0, str(self.weight))
        return f"{self.head} += {' * '.join(factors)}"


def placed_arguments(atoms: Iterable[Atom], definitions: Definitions) -> Iterator[tuple[Argument, Sort, object]]:
    """Yield each argument, the sort that its place asks for, and the atom or term that it stands in."""
    for atom in atoms:
        yield from ((a, sort, atom) for a, sort in zip(atom.arguments, atom.relation.sorts, strict=True))
    for definition in definitions:
        maker, count = definition.maker, len(definition.arguments)
        sorts = (maker.result, *maker.parts) if isinstance(maker, Constructor) else (Number,) * (count + 1)
        arguments = (Linear.of(definition.name), *definition.arguments)
        yield from ((a, sort, definition.name) for a, sort in zip(arguments, sorts, strict=True))


def _show(relation: Relation, fields: Iterable[str]) -> str:
    inside = ", ".join(fields)
    return f"{relation.name}[{inside}]" if inside else relation.name

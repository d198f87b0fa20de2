"""The inputs of one run: the fixed ones that a solver is made with, and those of each problem."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from deductive._util.limits import DEFAULT_MAX_ITEMS
from deductive.engine.inputs.columns import ranges
from deductive.engine.inputs.facts import AnyFacts, lifted
from deductive.engine.inputs.forms import positions_between, read_input, read_quickly, read_table
from deductive.engine.inputs.vocabulary import Vocabulary, add_subterms, decoded
from deductive.errors import InputError
from deductive.logic.functions import Compound
from deductive.logic.rules import Atom, Item, Relation, placed_arguments
from deductive.logic.sorts import Labels, Sort
from deductive.logic.system import Program
from deductive.logic.terms import Constant
from deductive.semirings import Semiring

_GIVEN_ONCE = "has no positions, so it is given when the solver is made, unless it is declared per_run=True"


@frozen(eq=False, slots=False)
class ClassMask:
    """All the items of one type whose classes are among these, which have a row of integers each.

    Attributes:
        numbers: for each sort that has classes, that of each label.
    """

    relation: Relation
    columns: NDArray[Any]
    numbers: Mapping[Any, NDArray[Any]]
    vocabularies: Mapping[Sort, Vocabulary]

    @cached_property
    def _members(self) -> NDArray[Any]:
        items = self.columns
        for field, sort in enumerate(self.relation.sorts):
            if sort in self.numbers:
                sizes = np.bincount(self.numbers[sort])
                places, owners = ranges((sizes.cumsum() - sizes)[items[:, field]], sizes[items[:, field]])
                items = items[owners]
                items[:, field] = np.argsort(self.numbers[sort], kind="stable")[places]
        return items

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[Item]:
        return (Item(self.relation, row) for row in decoded(self.relation.sorts, self._members, self.vocabularies))


class Problem(NamedTuple):
    """Input facts, with the labels that their columns stand for.

    Attributes:
        sizes: the largest position of each sort.
        arrays: an estimate's tables, where they came as arrays and so need no facts.
        mask: if given, the only items that may enter a cell from outside it.
        number: its place among the problems of a run.
        weight: how many times it counts in a sum of expected counts.
        refinements: of the fixed inputs, the `Refinement`s.
        highest: the greatest weight that was given as a logarithm, or 0.
    """

    facts: Mapping[Relation, AnyFacts]
    vocabularies: Mapping[Sort, Vocabulary]
    sizes: Mapping[Sort, int]
    arrays: Mapping[Relation, NDArray[Any]]
    mask: frozenset[Item] | ClassMask | None = None
    max_items: int = DEFAULT_MAX_ITEMS
    number: int = 0
    weight: float = 1.0
    refinements: Sequence[Any] = ()
    highest: float = 0.0

    def weighted(self, relation: Relation, semiring: Semiring[Any]) -> dict[Item, Any]:
        """An input's facts and their values."""
        facts = self.facts[relation]
        found: dict[Item, Any] = {}
        rows = decoded(relation.sorts, facts.columns, self.vocabularies)
        for fields, value in zip(rows, lifted(facts, semiring), strict=True):
            item = Item(relation, fields)
            if not semiring.is_zero(value):
                found[item] = semiring.plus(found[item], value) if item in found else value
        return found


def label_sorts(program: Program) -> list[Labels]:
    """In the order of their first use."""
    sorts = [sort for relation in program.relations for sort in relation.sorts]
    sorts += [sort for constructor in program.constructors for sort in (constructor.result, *constructor.parts)]
    return [sort for sort in dict.fromkeys(sorts) if isinstance(sort, Labels)]


def estimate_inputs(program: Program) -> set[Relation]:
    """The inputs that only pruning reads. They may be left out."""
    cell = program.cell
    atoms = [cell.exempt, *(a for f in cell.estimate for a in (f.table, f.link, f.context))] if cell else []
    used = {premise.relation for rule in program.rules for premise in rule.premises}
    return {atom.relation for atom in atoms if atom} - used


class Inputs:
    """Reads a system's inputs: those without positions once, and those with positions for each problem."""

    def __init__(
        self,
        program: Program,
        given: Mapping[str, object],
        labels: Mapping[Labels, Sequence[Hashable]],
        numeric: bool,
        max_items: int,
    ) -> None:
        self._program, self._numeric = program, numeric
        inputs = [relation for relation in program.relations if relation.is_input]
        self._varying = {
            relation.name: relation for relation in inputs if not relation.is_fixed and not relation.is_range
        }
        self._ranges = [relation for relation in inputs if relation.is_range]
        self._optional = {relation.name for relation in estimate_inputs(program)}
        self._least_sizes = _written_positions(program)
        sorts = label_sorts(program)
        if wrong := [sort for sort, listed in labels.items() if sort not in sorts or len(set(listed)) < len(listed)]:
            raise InputError(f"`labels` takes sorts of {program.name}, each with distinct labels: see {wrong[0]!r}")
        vocabularies: dict[Sort, Vocabulary] = {sort: Vocabulary(labels.get(sort, ())) for sort in sorts}
        fixed = {relation.name: relation for relation in inputs if relation.is_fixed}
        self._check_names(given, fixed, "has positions or is per_run, so it is given to each run")
        tables = {factor.table.relation.name for factor in program.cell.estimate} if program.cell else set()
        facts, arrays = {}, {}
        for name, value in given.items():
            is_table = name in tables and name in self._optional
            if is_table and (array := read_table(fixed[name], value, vocabularies)) is not None:
                arrays[fixed[name]] = array
            else:
                facts[fixed[name]], _ = read_input(fixed[name], value, vocabularies, numeric)
        for rule in program.rules:
            for argument, sort, _ in placed_arguments(rule.atoms, rule.definitions):
                if isinstance(argument, Constant):
                    vocabularies[sort].ids([argument.value])
            for condition in rule.conditions:
                if isinstance(condition.right, Constant):
                    vocabularies[rule.sorts[condition.names[0]]].ids([condition.right.value])
        _check_indices(vocabularies)
        if program.constructors:
            add_subterms(vocabularies)
        highest = max((own.highest for own in facts.values()), default=0.0)
        self.fixed = Problem(facts, vocabularies, self._least_sizes, arrays, None, max_items, highest=highest)
        # Problems that bring no label of their own share these.
        self._unextended = self._extensible()

    def problem(self, given: Mapping[str, object], mask: Iterable[Atom | Item] | None = None) -> Problem:
        self._check_names(given, self._varying, _GIVEN_ONCE)
        return self._read(given, mask, None)

    def addition(self, given: Mapping[str, object], last: Problem | None) -> Problem:
        """More facts of some inputs. It shares its labels with the last addition, and has at least its sizes."""
        given = {name: {} for name in self._varying} | dict(given)
        self._check_names(given, self._varying, _GIVEN_ONCE)
        return self._read(given, None, last or self.fixed._replace(vocabularies=self._extensible()))

    def _read(self, given: Mapping[str, object], mask: Iterable[Atom | Item] | None, last: Problem | None) -> Problem:
        vocabularies = last.vocabularies if last else self._unextended
        facts, sizes = dict(self.fixed.facts), dict(last.sizes if last else self._least_sizes)
        highest = (last or self.fixed).highest
        for name, value in given.items():
            relation = self._varying[name]
            if (found := read_quickly(relation, value, vocabularies, self._numeric)) is None:
                vocabularies = self._extensible() if vocabularies is self._unextended else vocabularies
                found = read_input(relation, value, vocabularies, self._numeric)
            facts[relation], mentioned = found
            if found[0].highest > highest:
                highest = found[0].highest
            for sort, size in mentioned.items() if name not in self._optional else ():
                if size > sizes[sort]:
                    sizes[sort] = size
        for relation in self._ranges:
            first = last.sizes[relation.sorts[0]] + 1 if last and relation in last.facts else 0
            facts[relation] = positions_between(first, sizes[relation.sorts[0]] + 1)
        allowed = None if mask is None else frozenset(map(as_item, mask))
        if allowed and self._program.constructors:
            vocabularies = self._extensible() if vocabularies is self._unextended else vocabularies
            for item in allowed:
                for sort, label in zip(item.relation.label_sorts, item.labels, strict=True):
                    vocabularies[sort].ids([label] * isinstance(label, Compound))
        if vocabularies is not self._unextended:
            _check_indices(vocabularies)
            if self._program.constructors:
                add_subterms(vocabularies)
        return Problem(facts, vocabularies, sizes, self.fixed.arrays, allowed, self.fixed.max_items, highest=highest)

    def _extensible(self) -> Mapping[Sort, Vocabulary]:
        return {sort: Vocabulary((), base) for sort, base in self.fixed.vocabularies.items()}

    def _check_names(self, given: Mapping[str, object], wanted: Mapping[str, Relation], misplaced: str) -> None:
        if wanted.keys() == given.keys() or wanted.keys() >= given.keys() >= wanted.keys() - self._optional:
            return
        for name in given:
            if name not in wanted:
                inputs = [
                    relation.name for relation in self._program.relations if relation.is_input and not relation.is_range
                ]
                fault = misplaced if name in inputs else f"is no input; the inputs are {', '.join(inputs)}"
                fault = "must be a Constraints(require=…, forbid=…)" if name == "constraints" else fault
                raise InputError(f"in {self._program.name}, {name} {fault}")
        for name in wanted:
            if name not in given and name not in self._optional:
                where = f", which {_GIVEN_ONCE}" if wanted[name].is_fixed else ""
                raise InputError(f"{self._program.name} needs the input {wanted[name]}{where}")


def _check_indices(vocabularies: Mapping[Sort, Vocabulary]) -> None:
    for sort, vocabulary in vocabularies.items():
        if names := vocabulary.mixes_indices_with():
            raise InputError(
                f"{sort.name} has an array's indices as labels, and also {names[0]!r}: "
                f"say what the indices stand for, with labels={{{sort.name}: […]}}"
            )


def as_item(written: Atom | Item) -> Item:
    if isinstance(written, Item):
        return written
    if not isinstance(written, Atom) or written.names or len(written.arguments) != len(written.relation.sorts):
        raise InputError(f"{written!r} is no item: give each of its fields a value, as in span['NP', 0, 2]")
    return written.ground({})


def _written_positions(program: Program) -> dict[Sort, int]:
    """A position that a rule concludes, as in `reach[3] += 1`, exists whatever the inputs are."""
    sizes = {sort: 0 for relation in program.relations for sort in relation.position_sorts}
    for head in (rule.head for rule in program.rules):
        for sort, position in zip(head.relation.position_sorts, head.positions, strict=True):
            if not position.terms:
                sizes[sort] = max(position.constant, sizes[sort])
    return sizes

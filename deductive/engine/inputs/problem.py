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
    """A mask from a coarse pass: it allows all the items of one type whose classes survived there.

    Attributes:
        columns: a row for each coarse item that survived, with class numbers in place of labels.
        numbers: for each sort that has classes, the class number of each label.
    """

    relation: Relation
    columns: NDArray[Any]
    numbers: Mapping[Any, NDArray[Any]]
    vocabularies: Mapping[Sort, Vocabulary]

    @cached_property
    def _members(self) -> NDArray[Any]:
        """A row for each item that is allowed, found by expanding each class into its labels."""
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
    """One instance to solve, such as a sentence: the facts of all its inputs, and how to run it.

    Attributes:
        facts: those of each input, the fixed ones included.
        vocabularies: for each sort, the labels that the ids in the facts stand for.
        sizes: the largest position of each sort.
        arrays: the tables of the outside estimate that came as arrays, and so were not turned into facts.
        mask: if given, the only items that may enter a cell from outside it.
        max_items: the most items that an agenda or the interpreter may derive.
        number: its index among the problems of one call.
        weight: how many times it counts in a sum of expected counts.
        refinements: the solver's `Refinement`s, which give the fixed inputs weights over subsymbols.
        highest: the greatest weight that was given as a logarithm, or 0 if that is greater.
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
        """An input's facts with their values in the semiring. Repeated facts are added, and zeros left out."""
        facts = self.facts[relation]
        values: dict[Item, Any] = {}
        rows = decoded(relation.sorts, facts.columns, self.vocabularies)
        for fields, value in zip(rows, lifted(facts, semiring), strict=True):
            item = Item(relation, fields)
            if not semiring.is_zero(value):
                values[item] = semiring.plus(values[item], value) if item in values else value
        return values


def label_sorts(program: Program) -> list[Labels]:
    """The sorts of labels that a program uses, in the order of their first use."""
    sorts = [sort for relation in program.relations for sort in relation.sorts]
    sorts += [sort for constructor in program.constructors for sort in (constructor.result, *constructor.parts)]
    return [sort for sort in dict.fromkeys(sorts) if isinstance(sort, Labels)]


def estimate_inputs(program: Program) -> set[Relation]:
    """The inputs that only pruning reads, and no rule. Users may leave them out."""
    cell = program.cell
    atoms = [cell.exempt, *(a for f in cell.estimate for a in (f.table, f.link, f.context))] if cell else []
    used = {premise.relation for rule in program.rules for premise in rule.premises}
    return {atom.relation for atom in atoms if atom} - used


class Inputs:
    """Reads a system's inputs into `Problem`s: the fixed inputs once, and the others for each problem.

    Attributes:
        fixed: a problem that has only the fixed inputs. Every other problem extends it.
    """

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
        highest = max((input_facts.highest for input_facts in facts.values()), default=0.0)
        self.fixed = Problem(facts, vocabularies, self._least_sizes, arrays, None, max_items, highest=highest)
        # Problems that add no label share these vocabularies.
        self._unextended = self._extensible()

    def problem(self, given: Mapping[str, object], mask: Iterable[Atom | Item] | None = None) -> Problem:
        """Read one problem's inputs, which are given by name."""
        self._check_names(given, self._varying, _GIVEN_ONCE)
        return self._read(given, mask, None)

    def addition(self, given: Mapping[str, object], last: Problem | None) -> Problem:
        """Read more facts for a growing chart. Any input may be left out.

        The result shares its vocabularies with the `last` addition, and has at least its sizes.
        """
        given = {name: {} for name in self._varying} | dict(given)
        self._check_names(given, self._varying, _GIVEN_ONCE)
        return self._read(given, None, last or self.fixed._replace(vocabularies=self._extensible()))

    def _read(self, given: Mapping[str, object], mask: Iterable[Atom | Item] | None, last: Problem | None) -> Problem:
        vocabularies = last.vocabularies if last else self._unextended
        facts, sizes = dict(self.fixed.facts), dict(last.sizes if last else self._least_sizes)
        highest = (last or self.fixed).highest
        for name, value in given.items():
            relation = self._varying[name]
            if (read := read_quickly(relation, value, vocabularies, self._numeric)) is None:
                vocabularies = self._extensible() if vocabularies is self._unextended else vocabularies
                read = read_input(relation, value, vocabularies, self._numeric)
            input_facts, mentioned = read
            facts[relation] = input_facts
            if input_facts.highest > highest:
                highest = input_facts.highest
            if name not in self._optional:
                for sort, size in mentioned.items():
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
                    if isinstance(label, Compound):
                        vocabularies[sort].ids([label])
        if vocabularies is not self._unextended:
            _check_indices(vocabularies)
            if self._program.constructors:
                add_subterms(vocabularies)
        return Problem(facts, vocabularies, sizes, self.fixed.arrays, allowed, self.fixed.max_items, highest=highest)

    def _extensible(self) -> Mapping[Sort, Vocabulary]:
        """New vocabularies on top of the fixed ones, to which one problem can add its labels."""
        return {sort: Vocabulary((), base) for sort, base in self.fixed.vocabularies.items()}

    def _check_names(self, given: Mapping[str, object], wanted: Mapping[str, Relation], misplaced: str) -> None:
        """Raise `InputError` if an input is missing or not `wanted`. `misplaced` says where such a one belongs."""
        if wanted.keys() == given.keys() or wanted.keys() >= given.keys() >= wanted.keys() - self._optional:
            return
        for name in given:
            if name not in wanted:
                inputs = [
                    relation.name for relation in self._program.relations if relation.is_input and not relation.is_range
                ]
                if name == "constraints":
                    fault = "must be a Constraints(require=…, forbid=…)"
                elif name in inputs:
                    fault = misplaced
                else:
                    fault = f"is no input; the inputs are {', '.join(inputs)}"
                raise InputError(f"in {self._program.name}, {name} {fault}")
        for name in wanted:
            if name not in given and name not in self._optional:
                where = f", which {_GIVEN_ONCE}" if wanted[name].is_fixed else ""
                raise InputError(f"{self._program.name} needs the input {wanted[name]}{where}")


def _check_indices(vocabularies: Mapping[Sort, Vocabulary]) -> None:
    """Raise `InputError` if a sort has both array indices and other values as its labels."""
    for sort, vocabulary in vocabularies.items():
        if names := vocabulary.mixes_indices_with():
            raise InputError(
                f"{sort.name} has an array's indices as labels, and also {names[0]!r}: "
                f"say what the indices stand for, with labels={{{sort.name}: […]}}"
            )


def as_item(written: Atom | Item) -> Item:
    """Turn an atom without variables, such as `span["NP", 0, 2]`, into an item. Raises `InputError` for others."""
    if isinstance(written, Item):
        return written
    if not isinstance(written, Atom) or written.names or len(written.arguments) != len(written.relation.sorts):
        raise InputError(f"{written!r} is no item: give each of its fields a value, as in span['NP', 0, 2]")
    return written.ground({})


def _written_positions(program: Program) -> dict[Sort, int]:
    """The largest constant position of each sort that a rule concludes, as 3 is in `reach[3] += 1`.

    Such a position exists whatever the inputs are.
    """
    sizes = {sort: 0 for relation in program.relations for sort in relation.position_sorts}
    for head in (rule.head for rule in program.rules):
        for sort, position in zip(head.relation.position_sorts, head.positions, strict=True):
            if not position.terms:
                sizes[sort] = max(position.constant, sizes[sort])
    return sizes

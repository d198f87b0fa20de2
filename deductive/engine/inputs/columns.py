"""Relational joins over columns of label ids, in NumPy. They find the combinations of labels that a rule applies to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from attrs import frozen

from deductive.engine.inputs.facts import Floats, Integers
from deductive.engine.inputs.vocabulary import Vocabularies
from deductive.errors import LimitError
from deductive.logic.rules import Atom
from deductive.logic.sorts import Sort
from deductive.logic.terms import Argument, Constant

# The most rows that a join may have.
MOST_ENTRIES = 50_000_000
MISSING = -1


def ranges(starts: Integers, counts: Integers) -> tuple[Integers, Integers]:
    """Concatenate the ranges with these starts and lengths. Return their members, and each member's range."""
    owner = np.arange(len(counts)).repeat(counts)
    return np.arange(len(owner)) + (starts - counts.cumsum() + counts)[owner], owner


class Index:
    """Groups the equal rows of some columns, numbers the groups in sorted order, and looks rows up among them.

    `size` is the number of rows, which cannot be told from the columns when there are none.

    Attributes:
        numbers: the group of each row.
        order: the rows' indices, sorted by group.
        starts, counts: where each group begins in `order`, and how many rows it has.
    """

    def __init__(self, columns: Sequence[Integers], size: int) -> None:
        self.numbers: Integers = np.zeros(size, np.int64)
        self._stages: list[tuple[int, Integers]] = []
        # Ranking after each column keeps the keys small, however many columns there are.
        if size:
            for column in columns:
                radix = int(column.max()) + 2
                keys, self.numbers = np.unique(self.numbers * radix + column, return_inverse=True)
                self._stages.append((radix, keys))
        self.counts = np.bincount(self.numbers)
        self.starts: Integers = np.cumsum(self.counts) - self.counts
        self.order: Integers = np.argsort(self.numbers, kind="stable")

    @property
    def firsts(self) -> Integers:
        """The index of each group's first row."""
        return self.order[self.starts]

    def find(self, columns: Sequence[Integers], size: int) -> Integers:
        """For each given row, the number of the group that equals it, or MISSING."""
        numbers = np.full(size, 0 if len(self.counts) else MISSING)
        for (radix, keys), column in zip(self._stages, columns, strict=False):
            wanted = numbers * radix + np.minimum(column, radix - 1)
            numbers = keys.searchsorted(wanted)
            numbers[keys.take(numbers, mode="clip") != wanted] = MISSING
        return numbers

    def pairs(self, columns: Sequence[Integers], size: int) -> tuple[Integers, Integers]:
        """All pairs of a given row and an indexed row that are equal, as two arrays of row indices."""
        numbers = self.find(columns, size)
        # MISSING finds the empty range at the end.
        starts, counts = np.append(self.starts, 0)[numbers], np.append(self.counts, 0)[numbers]
        if counts.sum() > MOST_ENTRIES:
            raise LimitError(f"a rule applies to more than {MOST_ENTRIES:,} combinations of labels")
        members, owner = ranges(starts, counts)
        return owner, self.order[members]


@frozen(eq=False)
class Table:
    """Bindings of some variables: a column of label ids for each variable, and a log weight for each row."""

    columns: Mapping[str, Integers]
    log_weights: Floats

    def __len__(self) -> int:
        return len(self.log_weights)

    def take(self, rows: Integers) -> Table:
        return Table({name: column[rows] for name, column in self.columns.items()}, self.log_weights[rows])

    def index(self, names: Iterable[str]) -> Index:
        return Index([self.columns[name] for name in names], len(self))

    def distinct(self, names: Iterable[str]) -> Table:
        """Project onto those of `names` that the table has. Each combination comes once, with weight one."""
        kept = [name for name in names if name in self.columns]
        rows = self.index(kept).firsts
        return Table({name: self.columns[name][rows] for name in kept}, np.zeros(len(rows)))

    def join(self, other: Table, shared: Sequence[str] | None = None, index: Index | None = None) -> Table:
        """Join two tables on the `shared` variables, by default all that both have, and multiply their weights.

        `index` saves work if the caller already has `other.index(shared)`.
        """
        shared = [name for name in other.columns if name in self.columns] if shared is None else shared
        mine, theirs = (index or other.index(shared)).pairs([self.columns[name] for name in shared], len(self))
        left, right = self.take(mine), other.take(theirs)
        return Table({**left.columns, **right.columns}, left.log_weights + right.log_weights)

    def column(self, argument: Argument, sort: Sort, vocabularies: Vocabularies) -> Integers:
        """The label id that a variable or a constant has in each row."""
        if isinstance(argument, Constant):
            return np.full(len(self), vocabularies[sort].ids([argument.value])[0])
        return self.columns[argument.names[0]]

    def labels(self, atom: Atom, vocabularies: Vocabularies) -> list[Integers]:
        """The column for each of the atom's label fields."""
        relation = atom.relation
        return [self.column(atom.arguments[k], relation.sorts[k], vocabularies) for k in relation.label_fields]


def matching(atom: Atom, labels: Sequence[Integers], carried: Table, vocabularies: Vocabularies) -> Table:
    """Match an atom against facts, and return the bindings of its variables.

    `labels` has the facts' column for each label field. Facts that disagree with a constant or a repeated variable in
    the atom are dropped. `carried` has a row for each fact too, whose columns and weights are kept in the result.
    """
    names = [argument.variable for argument in atom.labels]
    named = {name: column for name, column in zip(names, labels, strict=True) if name}
    table = Table({**carried.columns, **named}, carried.log_weights)
    if len(named) == len(names):
        return table
    fits = [mine == wanted for mine, wanted in zip(labels, table.labels(atom, vocabularies), strict=True)]
    return table.take(np.flatnonzero(np.logical_and.reduce(fits)))


def join_all(tables: Sequence[Table]) -> Table:
    """Join the tables. Each next one shares the most variables with the result, so cross products come last."""
    result, rest = (tables[0], list(tables[1:])) if tables else (Table({}, np.zeros(1)), [])
    while rest:
        shared = [len(table.columns.keys() & result.columns.keys()) for table in rest]
        result = result.join(rest.pop(shared.index(max(shared))))
    return result

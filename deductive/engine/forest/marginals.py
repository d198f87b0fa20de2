"""The expected counts of one type of item."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from deductive.engine.inputs.facts import Floats, Integers
from deductive.engine.inputs.problem import Problem
from deductive.engine.inputs.vocabulary import Vocabulary, decoded
from deductive.errors import LimitError, OptionError
from deductive.logic.rules import Item, Relation
from deductive.logic.sorts import Labels, Number, Sort

LARGEST_ARRAY = 1 << 30


class Marginals:
    """The expected counts of the items of one type that are in some proof of the goal.

    `marginals[fields]` is the count of one item. `items()` and `array()` give them all.

    Attributes:
        relation: the type of the items.
        counts: how often each item is in a proof, on average. For an item that cannot be in a proof twice, this is its
            posterior probability. `fields` says which items they are.
    """

    def __init__(
        self,
        relation: Relation,
        problem: Problem,
        counts: Floats,
        fields: Callable[[], list[Integers]],
        has_repeats: bool = True,
    ):
        """`fields` is called on first use. `has_repeats` says whether an item's count may be split over entries."""
        self.relation, self.counts, self._problem, self._fields = relation, counts, problem, fields
        self._has_repeats = has_repeats

    @staticmethod
    def of(relation: Relation, problem: Problem, counts: Mapping[Item, float]) -> Marginals:
        """Collects the nonzero counts of this relation's items."""
        by_fields = {item.fields: count for item, count in counts.items() if item.relation is relation and count}
        # Rules may have built labels of their own.
        vocabularies: dict[Sort, Vocabulary] = {
            sort: problem.vocabularies[sort].copy() for sort in relation.label_sorts
        }
        columns: list[Any] = [[row[field] for row in by_fields] for field in range(len(relation.sorts))]
        for field in relation.label_fields:
            columns[field] = vocabularies[relation.sorts[field]].ids(columns[field])
        problem = problem._replace(vocabularies=vocabularies)
        return Marginals(
            relation, problem, np.array([*by_fields.values()]), lambda: [np.array(c, np.int64) for c in columns]
        )

    def as_items_of(self, relation: Relation) -> Marginals:
        """Returns these counts for a relation that has only the first fields, summed over the others."""
        return Marginals(relation, self._problem, self.counts, lambda: self.fields[: len(relation.sorts)])

    @cached_property
    def fields(self) -> list[Integers]:
        """An integer array for each field of the items, parallel to `counts`.

        A label is given as its index in `labels(field)`. An item may have several entries, whose counts add up.
        """
        return self._fields()

    def labels(self, field: int = 0) -> list[Hashable]:
        """Lists the labels that the integers in `fields` and the indexes of `array()` stand for.

        Args:
            field: the index of a label field among all the relation's fields.

        Raises:
            OptionError: if that field holds positions or numbers.
        """
        if not isinstance(self.relation.sorts[field], Labels):
            raise OptionError(f"field {field} of {self.relation} holds no labels")
        vocabulary = self._problem.vocabularies[self.relation.sorts[field]]
        return vocabulary.labels(range(len(vocabulary)))

    def array(self) -> Floats:
        """Returns the counts as a dense array, with an axis for each field.

        Raises:
            OptionError: if the relation has a field of the sort `Number`, which cannot index an axis.
            LimitError: if the array would have more than 2^30 entries.
        """
        problem, sorts = self._problem, self.relation.sorts
        if Number in sorts:
            raise OptionError(f"{self.relation} has a number, which is no index: use items()")
        shape = [len(problem.vocabularies[s]) if isinstance(s, Labels) else problem.sizes[s] + 1 for s in sorts]
        if prod(shape) > LARGEST_ARRAY:
            raise LimitError(f"an array for {self.relation} would have {prod(shape):,} entries: use items() or fields")
        places = np.zeros(len(self.counts), np.int64)
        for length, column in zip(shape, self.fields, strict=True):
            places *= length
            places += column
        return np.bincount(places, self.counts, prod(shape)).astype(np.float64, copy=False).reshape(shape)

    def items(self, least: float = 0.0) -> dict[Item, float]:
        """Returns the count of each item.

        Args:
            least: only the items whose count is above this are returned.
        """
        chosen = np.flatnonzero(self.counts > (0 if self._has_repeats else least))
        columns = np.array([column[chosen] for column in self.fields], np.int64).reshape(len(self.fields), len(chosen))
        totals: dict[tuple[Any, ...], float] = {}
        rows = decoded(self.relation.sorts, columns.T, self._problem.vocabularies)
        for row, count in zip(rows, self.counts[chosen].tolist(), strict=True):
            totals[row] = totals.get(row, 0.0) + count
        return {Item(self.relation, row): count for row, count in totals.items() if count > least}

    def __getitem__(self, fields: Any) -> float:
        """Returns the count of the item with these fields, which is 0 if it is in no proof."""
        fields, chosen = fields if isinstance(fields, tuple) else (fields,), np.arange(len(self.counts))
        for sort, column, value in reversed([*zip(self.relation.sorts, self.fields, fields, strict=True)]):
            number = self._problem.vocabularies[sort].find(value) if isinstance(sort, Labels) else value
            chosen = chosen[column[chosen] == number]
        return float(self.counts[chosen].sum())

    def __repr__(self) -> str:
        return f"<Marginals of {self.relation.name}: {len(self.counts):,} items>"

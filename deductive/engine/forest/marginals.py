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
    """The items that are in some proof of the goal.

    Attributes:
        counts: how often each is in a proof, on average. If it cannot be in one twice, that is its probability.
    """

    def __init__(
        self,
        relation: Relation,
        problem: Problem,
        counts: Floats,
        fields: Callable[[], list[Integers]],
        has_repeats: bool = True,
    ):
        self.relation, self.counts, self._problem, self._fields = relation, counts, problem, fields
        self._has_repeats = has_repeats

    @staticmethod
    def of(relation: Relation, problem: Problem, counts: Mapping[Item, float]) -> Marginals:
        own = {item.fields: count for item, count in counts.items() if item.relation is relation and count}
        # Rules may have built labels of their own.
        vocabularies: dict[Sort, Vocabulary] = {
            sort: problem.vocabularies[sort].copy() for sort in relation.label_sorts
        }
        columns: list[Any] = [[row[field] for row in own] for field in range(len(relation.sorts))]
        for field in relation.label_fields:
            columns[field] = vocabularies[relation.sorts[field]].ids(columns[field])
        problem = problem._replace(vocabularies=vocabularies)
        return Marginals(relation, problem, np.array([*own.values()]), lambda: [np.array(c, np.int64) for c in columns])

    def as_items_of(self, relation: Relation) -> Marginals:
        """Without the fields that this relation lacks, at the end."""
        return Marginals(relation, self._problem, self.counts, lambda: self.fields[: len(relation.sorts)])

    @cached_property
    def fields(self) -> list[Integers]:
        """An array for each field, beside `counts`. A label is its place in `labels(field)`. An item may recur."""
        return self._fields()

    def labels(self, field: int = 0) -> list[Hashable]:
        if not isinstance(self.relation.sorts[field], Labels):
            raise OptionError(f"field {field} of {self.relation} holds no labels")
        vocabulary = self._problem.vocabularies[self.relation.sorts[field]]
        return vocabulary.labels(range(len(vocabulary)))

    def array(self) -> Floats:
        """With an axis for each field."""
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
        """Those whose count is above `least`."""
        chosen = np.flatnonzero(self.counts > (0 if self._has_repeats else least))
        columns = np.array([column[chosen] for column in self.fields], np.int64).reshape(len(self.fields), len(chosen))
        totals: dict[tuple[Any, ...], float] = {}
        rows = decoded(self.relation.sorts, columns.T, self._problem.vocabularies)
        for row, count in zip(rows, self.counts[chosen].tolist(), strict=True):
            totals[row] = totals.get(row, 0.0) + count
        return {Item(self.relation, row): count for row, count in totals.items() if count > least}

    def __getitem__(self, fields: Any) -> float:
        """The count of the item with these fields."""
        fields, chosen = fields if isinstance(fields, tuple) else (fields,), np.arange(len(self.counts))
        for sort, column, value in reversed([*zip(self.relation.sorts, self.fields, fields, strict=True)]):
            number = self._problem.vocabularies[sort].find(value) if isinstance(sort, Labels) else value
            chosen = chosen[column[chosen] == number]
        return float(self.counts[chosen].sum())

    def __repr__(self) -> str:
        return f"<Marginals of {self.relation.name}: {len(self.counts):,} items>"

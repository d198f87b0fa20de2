"""Reads values, items and the hypergraph from a search that has ended."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deductive.engine.agenda.evaluation import Evaluator
from deductive.engine.agenda.graph import AgendaGraph
from deductive.engine.agenda.kernel import queue
from deductive.engine.agenda.kernel.records import KEY
from deductive.engine.agenda.pruning import DroppedItems
from deductive.engine.agenda.reading import Records
from deductive.engine.agenda.search import Search
from deductive.engine.backend.interface import Columns
from deductive.engine.inputs.facts import Integers
from deductive.logic.rules import Item, Relation
from deductive.semirings import BOOLEAN


class Finished:
    """A search that has ended. `evaluator` is None if it ran by score, since its items then have their values.

    Attributes:
        pruned: how many items were dropped, or were left unexplored by an inexact search.
    """

    def __init__(self, search: Search, evaluator: Evaluator | None, dropped: DroppedItems | None = None) -> None:
        self.search, self._evaluator, self.dropped = search, evaluator, dropped or DroppedItems.none()
        self.pruned = len(self.dropped.records)

    def graph(self) -> AgendaGraph:
        assert self._evaluator is not None
        return AgendaGraph(self.search, self._evaluator, self.goal_value(), self.pruned)

    def columns(self, relation: Relation, records: Integers, values: list[Any]) -> Columns:
        copy = Records(self.search, records)
        labels = [copy.decoded(relation.sorts[k], copy.keys[:, 1 + k].tolist()) for k in relation.label_fields]
        return Columns(
            list(zip(*labels, strict=True)) if labels else [()] * len(records),
            [copy.keys[:, 1 + k] for k in relation.position_fields],
            values,
        )

    def values(self, records: Integers) -> list[Any]:
        """Returns the records' values in the semiring. An unweighted item has the value one."""
        model = self.search.model
        is_weighted = self.search.memory.array("tag_role")[self.search.records[records, KEY]] != queue.UNWEIGHTED
        if self._evaluator:
            values = self._evaluator.values(records[is_weighted])
        else:
            scores = self.search.memory.array("values")[records[is_weighted]]
            values = model.compiled.decode(scores) if model.compiled else scores.tolist()
            values = [True] * len(values) if model.semiring is BOOLEAN else values
        if len(values) == len(records):
            return values
        remaining = iter(values)
        return [next(remaining) if has_value else model.semiring.one for has_value in is_weighted]

    @property
    def goal(self) -> Integers:
        """An array with just the goal's record, which is 0 if the goal was not proved."""
        return np.array([self.search.memory.integer("goal")])

    def goal_value(self) -> Any:
        return self.values(self.goal)[0] if self.goal[0] else self.search.model.semiring.zero

    def popped(self, relations: Sequence[Relation], since: int = 0) -> Integers:
        """Returns the records of these types that were popped, from the record `since` on."""
        records = self.search.records_of(relations, since)
        return records.compress(self.search.memory.array("state")[records] & queue.POPPED)

    def items(self, relations: Sequence[Relation], since: int = 0) -> dict[Item, Any]:
        """Returns the popped items of these types whose values are not zero, with those values."""
        records, is_zero = self.popped(relations, since), self.search.model.semiring.is_zero
        pairs = zip(Records(self.search, records).items(), self.values(records), strict=True)
        return {item: value for item, value in pairs if not is_zero(value)}

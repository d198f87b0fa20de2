"""What can be read from a search that has ended."""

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
    """A search that has ended. Its items have scores, or else edges to find their values from."""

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
        model = self.search.model
        weighed = self.search.memory.array("tag_role")[self.search.records[records, KEY]] != queue.UNWEIGHTED
        if self._evaluator:
            found = self._evaluator.values(records[weighed])
        else:
            scores = self.search.memory.array("values")[records[weighed]]
            found = model.compiled.decode(scores) if model.compiled else scores.tolist()
            found = [True] * len(found) if model.semiring is BOOLEAN else found
        remaining = iter(found)
        return found if len(found) == len(records) else [next(remaining) if w else model.semiring.one for w in weighed]

    @property
    def goal(self) -> Integers:
        return np.array([self.search.memory.integer("goal")])

    def goal_value(self) -> Any:
        return self.values(self.goal)[0] if self.goal[0] else self.search.model.semiring.zero

    def taken(self, relations: Sequence[Relation], since: int = 0) -> Integers:
        """The records of these types that have had their turn."""
        records = self.search.records_of(relations, since)
        return records.compress(self.search.memory.array("state")[records] & queue.POPPED)

    def items(self, relations: Sequence[Relation], since: int = 0) -> dict[Item, Any]:
        records, is_zero = self.taken(relations, since), self.search.model.semiring.is_zero
        pairs = zip(Records(self.search, records).items(), self.values(records), strict=True)
        return {item: value for item, value in pairs if not is_zero(value)}

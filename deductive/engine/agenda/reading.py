"""From a search's records back to items, and to proofs in terms of the rules as written."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from deductive.engine.agenda.kernel.records import KEY
from deductive.engine.agenda.model import sorts_of
from deductive.engine.agenda.search import Search
from deductive.engine.forest.proofs import Derivation, hyperedge_as_written
from deductive.engine.forest.solution import Inference
from deductive.engine.inputs.facts import Integers
from deductive.engine.plan.steps import NO_SLOT
from deductive.logic.functions import Compound, Constructor
from deductive.logic.rules import Item, Relation
from deductive.logic.sorts import Labels, Sort


class Records:
    """Decodes records into items. It copies them and the search's nested terms, so it can outlive the search."""

    def __init__(self, search: Search, records: Integers) -> None:
        self.model, self._vocabularies = search.model, search.problem.vocabularies
        self.keys = search.records[records, KEY:]
        self._label_base, self._labels = search.memory.integer("label_base"), dict[int, Hashable]()
        if constructors := search.model.program.constructors:
            self._terms = search.records_of(constructors)
            self._term_keys = search.records[self._terms, KEY:]

    def items(self) -> list[Item]:
        items: list[Any] = [None] * len(self.keys)
        for tag in set(self.keys[:, 0].tolist()):
            rows, relation = np.flatnonzero(self.keys[:, 0] == tag), self.model.joins.tags[tag]
            assert isinstance(relation, Relation)
            fields = [*map(self.decoded, relation.sorts, self.keys[rows, 1:].T.tolist())]
            for number, *values in zip(rows.tolist(), *fields, strict=True):
                items[number] = Item(relation, tuple(values))
        return items

    def item(self, number: int) -> Item:
        """Decodes one record, given by its index among those that were copied."""
        tag, *fields = self.keys[number].tolist()
        relation = self.model.joins.tags[tag]
        assert isinstance(relation, Relation)
        return Item(relation, tuple(self.decoded(s, [n])[0] for s, n in zip(relation.sorts, fields, strict=False)))

    def decoded(self, sort: Sort, column: Sequence[int]) -> Sequence[Any]:
        """Turns one field's integers into labels. Positions and numbers stay as they are."""
        if not isinstance(sort, Labels):
            return column
        if not self.model.program.constructors:
            return self._vocabularies[sort].labels(column)
        return [self._label(sort, label) for label in column]

    def _label(self, sort: Sort, label: int) -> Hashable:
        """Decodes a label that may be a term which the rules built. Terms can be deep, so it does not recurse."""
        if label < self._label_base:
            return self._vocabularies[sort].labels([label])[0]
        pending = [label]
        while label not in self._labels:
            tag, *fields = self._term_keys[self._terms.searchsorted(pending[-1] - self._label_base)].tolist()
            constructor = self.model.joins.tags[tag]
            assert isinstance(constructor, Constructor)
            parts = list(zip(sorts_of(constructor), fields, strict=False))
            built = [n for part_sort, n in parts if isinstance(part_sort, Labels) and n >= self._label_base]
            if unknown := [part for part in built if part not in self._labels]:
                pending += unknown
            else:
                self._labels[pending.pop()] = Compound(constructor, tuple(self.decoded(s, [n])[0] for s, n in parts))
        return self._labels[label]


class BestHyperedges(Derivation):
    """A derivation made of the best hyperedges of some records, which must include all that those need."""

    def __init__(self, search: Search, records: Integers) -> None:
        self._numbers, self._records = records, Records(search, records)
        edges = search.memory.array("best_edge")[records]
        self._hyperedges = search.memory.array("edges").take(
            edges[:, None] + np.arange(1, 1 + search.model.hyperedge_length), mode="clip"
        )
        self.root = search.model.program.goal_item

    @cached_property
    def hyperedges(self) -> Mapping[Item, Inference]:
        clauses, numbers = self._records.model.joins.clauses, self._numbers.tolist()
        items = dict(zip(numbers, self._records.items(), strict=True))
        hyperedges = dict(zip(numbers, self._hyperedges.tolist(), strict=True))

        def premises(record: int) -> Iterator[tuple[int, Item | int]]:
            clause, *nodes = hyperedges[record]
            for slot, node in zip(clauses[clause].slots, nodes, strict=False):
                if node in items:
                    yield slot, node if slot == NO_SLOT else items[node]

        return {
            item: hyperedge_as_written(clauses[hyperedges[n][0]].number, n, premises)
            for n, item in items.items()
            if item.relation.is_declared
        }


def proof_of(search: Search, records: Integers) -> BestHyperedges:
    """Returns the best derivations of these records. The kernel first lists all the records below them."""
    memory = search.memory
    search.set_listed(records)
    # The kernel marks the records that it has listed in `low`, which makes an evaluator's values stale.
    memory.array("low")[records] = -1
    memory.set(lists_proof=True)
    search.model.kernel("search")(memory.header)
    memory.set(lists_proof=False, stale=True)
    return BestHyperedges(search, search.listed)

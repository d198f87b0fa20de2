"""A search's recorded hyperedges as a `Hypergraph`, with the backward pass that finds expected counts."""

from __future__ import annotations

import math
from bisect import bisect_right
from copy import copy
from functools import cached_property

import numpy as np

from deductive.engine.agenda.evaluation import Evaluator
from deductive.engine.agenda.kernel.sums import DONE, FRAME_FIELDS
from deductive.engine.agenda.reading import Records
from deductive.engine.agenda.search import Search
from deductive.engine.forest.hypergraph import Application, Edge, FixedCounts, Hyperedges, Hypergraph, Node, Reader
from deductive.engine.forest.marginals import Marginals
from deductive.engine.inputs.facts import Floats, Integers
from deductive.engine.inputs.vocabulary import decoded
from deductive.errors import LimitError
from deductive.logic.rules import Item, Relation
from deductive.semirings import INSIDE

# The numbers of the reversed edges, three for each premise, must fit in 32 bits.
MOST_USES = 1 << 28


class AgendaGraph(Hypergraph):
    """The hypergraph of a recording search. A node is an `Item`, or the record number of a temporary."""

    def __init__(self, search: Search, evaluator: Evaluator, value: float, pruned: int) -> None:
        self._search, self._evaluator, self._model = search, evaluator, search.model
        self.problem, self.reader, self.value, self.pruned = search.problem, Reader(), value, pruned
        self.program = search.model.program
        self._goal, self._values = search.memory.integer("goal"), search.memory.array("values")
        self._numbers: dict[Node, int] = {self.program.goal_item: self._goal}
        self.root = self.program.goal_item if value > -math.inf else None

    @cached_property
    def _records(self) -> Records:
        return Records(self._search, np.arange(self._model.first_record, self._search.count))

    def _item(self, number: int) -> Item:
        """Decodes a node of the memory: a record, or a fixed fact."""
        model = self._model
        if number >= model.first_record:
            return self._records.item(number - model.first_record)
        relations, firsts = zip(*model.first_nodes.items(), strict=True)
        place = bisect_right(firsts, number) - 1
        columns = model.given[relations[place]].columns[[number - firsts[place]]]
        return Item(relations[place], decoded(relations[place].sorts, columns, self.problem.vocabularies)[0])

    def hyperedges(self, node: Node) -> Hyperedges:
        record, evaluator = node if isinstance(node, int) else self._numbers[node], self._evaluator
        best = self._search.memory.array("best_edge").item(record)
        hyperedges = [*map(evaluator.hyperedge, sorted(evaluator.edges(record), key=best.__ne__))]

        def edge(place: int) -> Edge:
            clause, facts, children = self._model.joins.clauses[hyperedges[place][0]], [], []
            for slot, number in zip(clause.slots, hyperedges[place][1:], strict=True):
                item = self._item(number)
                if item.relation.is_input:
                    facts.append((slot, item))
                else:
                    self._numbers[item] = number
                    children.append((slot, item if item.relation.is_declared else number))
            application = Application(clause.number, tuple(facts), tuple(slot for slot, _ in children))
            return application, tuple(child for _, child in children)

        return Hyperedges(np.array([sum(map(self._values.item, hyperedge)) for hyperedge in hyperedges]), edge)

    @cached_property
    def _counts(self) -> Floats:
        """The expected count of every node of the memory, clauses and facts included.

        A node's count is the sum, over the hyperedges that use it, of the hyperedge's probability times its head's
        count.
        """
        search, memory, first = self._search, self._search.memory, self._model.first_record
        if self.root is None:
            return np.zeros(search.count)
        edges, lengths = memory.array("edges"), memory.array("clause_length")
        # Only the items that the goal needs have been evaluated. Follow all their chains of edges side by side.
        items = first + np.flatnonzero(memory.array("low")[first : search.count] == DONE)
        heads, at, links = items, memory.array("first_edge")[items].astype(np.int64), []
        while len(at):
            links.append((heads, at))
            following = edges[at].astype(np.int64)
            heads, at = heads[following != 0], following[following != 0]
        heads, at = map(np.concatenate, zip(*links, strict=True))
        length = lengths[edges[at + 1]]
        if length.sum() > MOST_USES:
            raise LimitError(f"the proofs use items and facts more than {MOST_USES:,} times: prune the chart")
        # For each use of a node by a hyperedge: the index of the hyperedge, and the node.
        users = np.concatenate([np.flatnonzero(length > place) for place in range(self._model.hyperedge_length)])
        used = np.concatenate([edges[at[length > place] + 1 + place] for place in range(self._model.hyperedge_length)])
        log_probabilities = np.bincount(users, self._values[used]) - self._values[heads]
        is_item = np.zeros(search.count, bool)
        is_item[items] = True
        uses_item = is_item[used]
        log_counts = self._solve_counts(
            items, used[uses_item], heads[users[uses_item]], log_probabilities[users[uses_item]]
        )
        counts: Floats = np.bincount(used, np.exp(log_counts[heads] + log_probabilities)[users], search.count).astype(
            np.float64
        )
        counts[self._goal] += self.problem.weight
        return counts

    def _solve_counts(self, items: Integers, used: Integers, heads: Integers, log_probabilities: Floats) -> Floats:
        """Returns each node's log count, given each use of an item, its hyperedge's head and its log probability.

        The equations for the counts form a hypergraph too, with the edges reversed, so the evaluator solves them,
        cycles included. Each use becomes a clause whose weight is the probability and whose one premise is the head.
        """
        order, count = used.argsort(kind="stable"), len(used)
        # The goal's own use comes last, as a clause with no premise.
        base, nodes = count + 1, count + 1 + self._search.count
        used, places = base + used[order].astype(np.int64), 1 + 3 * np.arange(count + 1)
        edges, first_edge = np.zeros(3 * base + 1, np.int32), np.zeros(nodes, np.int32)
        # Each edge is three integers: the previous edge of the same item, the clause and the premise.
        edges[places + 1], edges[places[:-1] + 2] = np.arange(base), base + heads[order]
        edges[places[1:-1]] = np.where(used[1:] == used[:-1], places[:-2], 0)
        lasts = np.flatnonzero(np.diff(used, append=-1))
        first_edge[used[lasts]] = places[lasts]
        edges[places[-1]], first_edge[base + self._goal] = first_edge[base + self._goal], places[-1]
        values = np.concatenate(
            [log_probabilities[order], [math.log(self.problem.weight)], np.empty(self._search.count)]
        )
        reverse = copy(self._search)
        reverse.memory = memory = self._search.memory.copy()
        memory.set(edges=edges, first_edge=first_edge, values=values, first_record=base)
        memory.set(clause_length=np.append(np.full(count, 2), 1), low=np.zeros(nodes), best_edge=np.zeros(nodes))
        memory.set(frames=np.empty(len(items) * FRAME_FIELDS, np.int32))
        Evaluator(reverse, first_item=base).settle(base + items, INSIDE)
        return values[base:]

    def _items(self, relations: list[Relation]) -> dict[Item, float]:
        """Returns the items of these types whose counts are not zero, with those counts."""
        records = self._search.records_of(relations)
        records = records[self._counts[records] > 0]
        return dict(zip(Records(self._search, records).items(), self._counts[records].tolist(), strict=True))

    def item_counts(self, relation: Relation) -> Marginals:
        return Marginals.of(relation, self.problem, self._items([relation]))

    def fact_counts(self, relation: Relation) -> Floats:
        form = self.problem.facts[relation].form
        if relation not in self._model.varying:
            return np.zeros(form.shape)
        first, given = self._search.given[self._model.varying.index(relation)]
        return form.arranged(self._counts[first : first + len(given.columns)].copy())

    def fixed_counts(self) -> FixedCounts:
        model, program = self._model, self._model.program
        fixed = FixedCounts.none(program, model.inputs)
        for clause, count in zip(model.joins.clauses, self._counts, strict=False):
            # Of the pieces of a folded rule, only the last counts as a use of it.
            if clause.rule.head.relation.is_declared:
                fixed.rules[clause.number] += count
        for relation, first in model.first_nodes.items():
            if relation is not None:
                fixed.facts[relation] += self._counts[first : first + len(fixed.facts[relation])]
        fixed.items.update(self._items([relation for relation in program.static if not relation.is_input]))
        return fixed

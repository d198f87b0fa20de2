"""Reads best proofs from a chart, and puts them in terms of items and of the rules as the user wrote them."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from deductive.engine.dense.geometry import Geometry, Places
from deductive.engine.dense.kernel import best_proof as node
from deductive.engine.dense.kernel.memory import CHART
from deductive.engine.dense.model import MIXED, PIECE
from deductive.engine.dense.run import Run
from deductive.engine.forest.proofs import Derivation, Outline, hyperedge_as_written
from deductive.engine.forest.solution import Inference
from deductive.engine.inputs.vocabulary import decoded
from deductive.engine.jit.arithmetic import MAX64
from deductive.engine.jit.header import Memory
from deductive.engine.plan.steps import NO_SLOT
from deductive.errors import LimitError
from deductive.logic.rules import Item, Relation

# Beyond this many near ties, it is cheaper to search again in float64 and take the first of each tie.
MOST_TIES = 1 << 20
# The most nodes or edges in the forest from which proofs are read.
LARGEST_FOREST = 1 << 27
# Up to this size, float32 sums of multiples of GRAIN are exact.
LARGEST_EXACT = 1 << 15
# A score's relative error for each level below it, by whether the chart is in float64.
ERROR_PER_LEVEL = {False: 2.0**-22, True: 2.0**-50}


def items_at(places: Places, geometry: Geometry) -> list[Item]:
    """Returns the items at many places, faster than `Geometry.item_at` would."""
    tables = geometry.tables
    relations, labels = tables.row_relations, tables.row_labels
    items: list[Any] = [None] * len(places.row)
    stores = geometry.slab_store[places.slab]
    for store in tables.plan.stores:
        in_store = np.flatnonzero(stores == store.number)
        positions = (
            column.tolist() for column in geometry.positions(store, places.slab[in_store], places.lane[in_store])
        )
        orders = {r: np.argsort(r.label_fields + r.position_fields).tolist() for r in store.relations}
        for number, row, *position in zip(in_store.tolist(), places.row[in_store].tolist(), *positions, strict=True):
            fields = (*labels[row], *position)
            items[number] = Item(relations[row], tuple(map(fields.__getitem__, orders[relations[row]])))
    return items


class BestProofs:
    """The best hyperedges of some roots, from any problems of a batch, and of all the items in their proofs.

    It copies what it needs from the kernel's memory, so it outlives the chart. The first `listed` roots have their
    proofs in preorder too. `scores` has each root's log weight in float64.
    """

    def __init__(self, run: Run, memory: Memory, roots: int, listed: int) -> None:
        self.model, self._geometry = run.model, run.geometry
        self._nodes = (
            memory.array("nodes").reshape(memory.integer("capacity"), -1)[: memory.integer("node_count")].copy()
        )
        self.scores: list[float] = memory.array("node_value")[:roots].tolist()
        self._starts = memory.array("order_starts")[: listed + 1].copy()
        self._in_order = self._nodes.take(memory.array("order")[: self._starts[-1]], axis=0)
        self._rules = self.model.plain_rules.take(self._in_order[:, node.HYPEREDGE])
        self._uses: dict[Relation, tuple[list[int], list[tuple[Any, ...]]] | None] = {}

    @cached_property
    def _are_plain(self) -> list[bool]:
        """For each root, whether the kernel's listing of its proof has the rules' own items, in their order."""
        starts, mixed = self._starts.tolist(), (self._rules == MIXED).nonzero()[0].searchsorted(self._starts).tolist()
        return [starts[k] < starts[k + 1] and mixed[k] == mixed[k + 1] for k in range(len(starts) - 1)] or [False]

    @cached_property
    def _outlines(self) -> tuple[list[int], list[int], list[int]]:
        """Where each root's outline begins, and the rule and the head's row of each of the outlines' steps."""
        shown = (self._rules != PIECE).nonzero()[0]
        return (
            shown.searchsorted(self._starts).tolist(),
            self._rules[shown].tolist(),
            self._in_order[shown, node.ROW].tolist(),
        )

    def outline(self, root: int) -> Outline | None:
        """Returns what `Derivation.outline` would, or None if the kernel's listing cannot give it."""
        if not self._are_plain[root]:
            return None
        starts, rules, rows = self._outlines
        steps = slice(starts[root], starts[root + 1])
        return rules[steps], list(map(self.model.tables.row_labels.__getitem__, rows[steps]))

    def uses(self, root: int, relation: Relation) -> list[tuple[Any, ...]] | None:
        """Returns what `Derivation.uses` would. It is worked out for all the roots at once."""
        if relation not in self._uses:
            self._uses[relation] = self._all_uses(relation)
        if (all_uses := self._uses[relation]) is None or not self._are_plain[root]:
            return None
        starts, fields = all_uses
        return fields[starts[root] : starts[root + 1]]

    def _all_uses(self, relation: Relation) -> tuple[list[int], list[tuple[Any, ...]]] | None:
        """Returns where each root's uses of a relation begin, and the fields of all those uses in preorder."""
        if (layout := self.model.field_forms(relation)) is None:
            return None
        kinds, labels, forms = layout
        chosen = (kinds.take(self._in_order[:, node.ROW]) >= 0).nonzero()[0]
        nodes = self._in_order.take(chosen, axis=0)
        rows, places = nodes[:, node.ROW], self._geometry.slab_coordinates.take(nodes[:, node.SLAB], axis=0)
        coefficients = forms[0] if len(forms) == 1 else forms.take(kinds.take(rows), axis=0)
        columns = labels.take(rows, axis=0) + coefficients[..., -1] * nodes[:, node.LANE, None]
        for coordinate in range(coefficients.shape[-1] - 1):
            columns += coefficients[..., coordinate] * places[:, coordinate, None]
        return chosen.searchsorted(self._starts).tolist(), decoded(
            relation.sorts, columns, self.model.tables.vocabularies
        )

    def hyperedges(self, problem: int) -> dict[Item, Inference]:
        """Returns the best hyperedge of each item that was read for one problem, and of the fixed items."""
        numbers = np.flatnonzero(self._nodes[:, node.PROBLEM] == problem)
        nodes = self._nodes[numbers].astype(np.int64)
        items = items_at(Places(nodes[:, node.SLAB], nodes[:, node.ROW], nodes[:, node.LANE]), self._geometry)
        nodes[:, node.CHILDREN :] = numbers.searchsorted(nodes[:, node.CHILDREN :])
        choices = nodes[:, node.HYPEREDGE :].tolist()
        declared = ((number, item) for number, item in enumerate(items) if item.relation.is_declared)
        best = {item: self._hyperedge(number, choices.__getitem__, items.__getitem__) for number, item in declared}
        return {**self.model.fixed.best, **best}

    def hyperedge_of(self, number: int) -> Inference:
        """Returns the best hyperedge of the node with this number."""
        nodes, item_at = self._nodes, self._geometry.item_at
        return self._hyperedge(
            number, lambda k: nodes[k, node.HYPEREDGE :].tolist(), lambda k: item_at(*nodes[k, :3].tolist())
        )

    def _hyperedge(self, root: int, choice_of: Callable[[int], list[int]], item_of: Callable[[int], Item]) -> Inference:
        """Returns a node's best hyperedge as its rule was written, with any folding undone.

        `choice_of` gives a node's best hyperedge followed by its children, and `item_of` gives a node's item.
        """
        model = self.model

        def premises(number: int) -> Iterator[tuple[int, Item | int]]:
            hyperedge, *children = choice_of(number)
            step, entries, entry = model.entry_of(hyperedge)
            for slot, column in entries.fixed_items.items():
                yield slot, model.tables.fixed_items[column[entry]]
            for (slot, atom), child in zip(step.operands, children, strict=False):
                if slot == NO_SLOT:
                    yield slot, child
                elif atom.relation.is_declared:
                    yield slot, item_of(child)

        return hyperedge_as_written(model.entry_of(choice_of(root)[0])[0].rule, root, premises)


class ForestProof(Derivation):
    """One problem's best proof, as a view of its batch's `BestProofs`."""

    def __init__(self, forest: BestProofs, problem: int, root: int) -> None:
        self._forest, self._problem, self._root = forest, problem, root
        self.root = forest.model.plan.program.goal_item

    @cached_property
    def hyperedges(self) -> Mapping[Item, Inference]:
        return self._forest.hyperedges(self._problem)

    def hyperedge_of(self, node: int) -> Inference:
        return self._forest.hyperedge_of(node)

    def outline(self) -> Outline:
        return self._forest.outline(self._root) or super().outline()

    def uses(self, relation: Relation) -> list[tuple[Any, ...]] | None:
        return self._forest.uses(self._root, relation)


def _levels(run: Run) -> int:
    """Returns about how many levels a proof can pass through, each of which adds rounding error."""
    return 16 + sum(run.geometry.sizes.values())


def is_exact(run: Run, largest_value: float) -> bool:
    """Whether the chart has no rounding errors, as with whole costs. Its many ties are then real, and any will do."""
    return not run.memory.integer("rough") and largest_value + run.log_range[1] * _levels(run) < LARGEST_EXACT


@lru_cache(maxsize=256)
def _forest_blueprint(capacity: int, roots: int, listed: bool, arity: int, first_of_ties: bool) -> Memory:
    """Returns the layout of the fields for reading best proofs, with room for `capacity` nodes and edges."""
    memory, stride = Memory(CHART), node.CHILDREN + arity
    memory.set(greedy=first_of_ties, node_stride=stride, capacity=capacity)
    memory.set(roots=roots, listed_roots=roots if listed else 0)
    lengths = {"nodes": capacity * stride, "edges": capacity * (arity + 1), "node_table": 2 * capacity}
    memory.reserve(lengths | {"order_starts": roots + 1} | dict.fromkeys(("node_value", "order", "pending"), capacity))
    return memory


def read_best_proofs(
    run: Run, roots: Places, problems: list[int], first_of_ties: bool, listed: bool
) -> BestProofs | None:
    """Reads the best proofs of some items from a chart. Returns None if there are too many near ties to settle.

    Args:
        run: the finished chart.
        roots: where the items lie.
        problems: the problem of each root.
        first_of_ties: whether to take each item's first hyperedge that is within rounding of its value, rather than
            compare them all in float64.
        listed: whether to list the roots' proofs in preorder, which their outlines need.
    """
    count, levels, precise = len(problems), _levels(run), run.encoding.arithmetic is MAX64
    # Weights above one can cancel others, leaving a score far smaller than the errors in it.
    magnitude = run.log_range[1] * levels + (1000 if precise else 0)
    slack = ERROR_PER_LEVEL[precise] * levels if precise or not first_of_ties else 0
    capacity = 1 << (count * (6 * levels if listed else 2)).bit_length()
    # A forest of a large part of the chart costs more than a second search.
    most_ties = min(MOST_TIES, run.geometry.item_count * len(run.batch.problems) // 64)
    most = LARGEST_FOREST if first_of_ties else min(LARGEST_FOREST, max(most_ties, 4 * capacity))
    while capacity <= most:
        blueprint = _forest_blueprint(capacity, count, listed, run.model.weighted.arity, first_of_ties)
        memory = blueprint.placed(np.empty(blueprint.size, np.uint8))
        memory.include(run.memory)
        memory.set(magnitude=magnitude, slack=slack)
        nodes = memory.array("nodes").reshape(capacity, -1)
        nodes[:count, node.SLAB], nodes[:count, node.ROW], nodes[:count, node.LANE] = roots
        nodes[:count, node.PROBLEM] = problems
        run.finish("read_back", memory)
        if not memory.integer("overflow"):
            return BestProofs(run, memory, count, count if listed else 0)
        capacity *= 4 if capacity < MOST_TIES // 2 else 2
    if first_of_ties:
        raise LimitError(f"reading the proofs back takes more than {LARGEST_FOREST:,} items")
    return None

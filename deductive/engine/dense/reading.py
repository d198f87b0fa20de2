"""From a chart's places and forests back to items and the rules as written."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deductive.engine.dense.geometry import Geometry, Places
from deductive.engine.dense.run import Run
from deductive.engine.facts import Floats
from deductive.engine.interpreter import Way
from deductive.engine.kernel import forest as node
from deductive.engine.kernel.arithmetic import MAX64
from deductive.engine.planning.steps import NO_SLOT
from deductive.engine.proofs import Derivation
from deductive.errors import LimitError
from deductive.logic.rules import Item

SMALLEST_FOREST = 1 << 11
# Past this many near ties, float64 and the first of each tie is the cheaper way.
MOST_TIES = 1 << 20
LARGEST_FOREST = 1 << 27
# A float32 score may be off by about this much of its size for each level below it.
ERROR_PER_LEVEL = {False: 2.0**-22, True: 2.0**-50}


def items_at(places: Places, geometry: Geometry) -> list[Item]:
    tables = geometry.tables
    relations, labels = tables.row_relations, tables.row_labels
    items: list[Any] = [None] * len(places.row)
    stores = geometry.slab_store[places.slab]
    for store in tables.plan.stores:
        own = np.flatnonzero(stores == store.number)
        positions = (column.tolist() for column in geometry.positions(store, places.slab[own], places.lane[own]))
        orders = {r: np.argsort(r.label_fields + r.position_fields).tolist() for r in store.relations}
        for number, row, *position in zip(own.tolist(), places.row[own].tolist(), *positions, strict=True):
            fields = (*labels[row], *position)
            items[number] = Item(relations[row], tuple(map(fields.__getitem__, orders[relations[row]])))
    return items


class Forest(Derivation):
    """The best way of some items and of all that they need. As a derivation, it is the first item's."""

    def __init__(self, run: Run, nodes: NDArray[np.int32], scores: Floats, order: NDArray[np.int32]) -> None:
        self._model, self._geometry = run.model, run.geometry
        self._nodes, self.scores, self._order = nodes, scores, order
        self.root = Item(run.model.plan.program.goal, ())

    def outline(self) -> tuple[list[int], list[tuple[Hashable, ...]]]:
        nodes = self._nodes.take(self._order, axis=0)
        rules = self._model.plain_rules.take(nodes[:, node.WAY]).tolist()
        if not rules or -1 in rules:
            return super().outline()
        return rules, list(map(self._model.tables.row_labels.__getitem__, nodes[:, node.ROW].tolist()))

    @cached_property
    def ways(self) -> Mapping[Item, Way]:
        model, nodes = self._model, self._nodes.astype(np.int64)
        items = items_at(Places(nodes[:, node.SLAB], nodes[:, node.ROW], nodes[:, node.LANE]), self._geometry)
        chosen, children = nodes[:, node.WAY].tolist(), nodes[:, node.CHILDREN :].tolist()
        steps, starts = model.weighted.way_steps.tolist(), model.weighted.step_starts.tolist()

        def premises(number: int) -> list[tuple[int, Item]]:
            """A node's premises that are items, each with its place in the rule. A temporary gives its own."""
            step = steps[chosen[number]]
            found = [
                (slot, model.tables.fixed_items[column[chosen[number] - starts[step]]])
                for slot, column in model.tables.entries[step].fixed_items.items()
            ]
            for (slot, _), child in zip(model.plan.steps[step].operands, children[number], strict=False):
                if slot == NO_SLOT:
                    found += premises(child)
                elif chosen[child] != node.NONE:
                    found.append((slot, items[child]))
            return found

        ways = dict(model.fixed.best)
        for number, item in enumerate(items):
            if item.relation.declare:
                in_order = dict(sorted(dict(premises(number)).items())).values()
                ways[item] = Way(model.plan.steps[steps[chosen[number]]].rule, tuple(in_order))
        return ways


class ForestReader:
    """Reads forests from one run's chart, in buffers that grow to fit."""

    def __init__(self, run: Run, first_of_ties: bool) -> None:
        self._run, self._capacity = run, 0
        precise = run.encoding.arithmetic is MAX64
        self._limit = LARGEST_FOREST if first_of_ties else MOST_TIES
        self._stride = node.CHILDREN + run.model.weighted.arity
        levels = 16 + sum(run.geometry.sizes.values())
        # Weights above one can cancel others, leaving a score far smaller than the errors in it.
        highest = max(run.memory.array(name).max(initial=0) for name in ("way_exact", "fact_log", "update_weight"))
        run.memory.set(
            greedy=first_of_ties,
            node_stride=self._stride,
            slack=ERROR_PER_LEVEL[precise] * levels,
            magnitude=highest * levels + precise * 1000,
        )
        self._first_of_ties = first_of_ties

    def read(self, roots: Places, problem: int) -> Forest | None:
        """None if there are too many near ties to settle."""
        memory, count, read_back = self._run.memory, len(roots.row), self._run.kernel.read_back
        assert read_back is not None
        capacity = max(self._capacity, SMALLEST_FOREST, 1 << (2 * count).bit_length())
        while capacity <= min(LARGEST_FOREST, max(self._limit, 16 * count)):
            if capacity > self._capacity:
                self._allocate(capacity)
            nodes = memory.array("nodes")
            nodes[:count, node.SLAB], nodes[:count, node.ROW], nodes[:count, node.LANE] = roots
            memory.array("node_table").fill(node.NONE)
            memory.set(problem=problem, node_count=count, edge_count=0, next_node=0, overflow=0)
            self._run.finish(read_back)
            if not memory.integer("overflow"):
                order = memory.array("order")[: memory.integer("order_count")].copy()
                scores = memory.array("node_value")[:count].copy()
                return Forest(self._run, nodes[: memory.integer("node_count")].copy(), scores, order)
            capacity *= 8 if capacity < MOST_TIES else 2
        if self._first_of_ties:
            raise LimitError(f"reading the proofs back takes more than {LARGEST_FOREST:,} items")
        return None

    def _allocate(self, capacity: int) -> None:
        self._capacity = capacity
        self._run.memory.set(
            capacity=capacity,
            nodes=np.empty((capacity, self._stride), np.int32),
            edges=np.empty((capacity, self._run.model.weighted.arity + 1), np.int32),
            node_value=np.empty(capacity),
            node_table=np.empty(2 * capacity, np.int32),
            order=np.empty(capacity, np.int32),
            pending=np.empty(capacity, np.int32),
        )

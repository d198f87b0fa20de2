"""From a chart's places and forests back to items and the rules as written."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from deductive.engine.dense.geometry import Geometry, Places
from deductive.engine.dense.model import MIXED, PIECE
from deductive.engine.dense.run import Run
from deductive.engine.facts import Integers
from deductive.engine.interpreter import Way
from deductive.engine.kernel import forest as node
from deductive.engine.kernel.arithmetic import MAX64
from deductive.engine.planning.steps import NO_SLOT
from deductive.engine.proofs import Derivation
from deductive.errors import LimitError
from deductive.logic.rules import Item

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


class Forest:
    """The best way of some roots, from any problems of a batch, and of all the items that they need."""

    def __init__(self, run: Run, roots: int, listed: int) -> None:
        memory = run.memory
        self.model, self._geometry = run.model, run.geometry
        self._nodes = memory.array("nodes")[: memory.integer("node_count")].copy()
        self.scores: list[float] = memory.array("node_value")[:roots].tolist()
        starts = memory.array("order_starts")[: listed + 1]
        in_order = self._nodes.take(memory.array("order")[: starts[-1]], axis=0)
        rules = self.model.plain_rules.take(in_order[:, node.WAY])
        shown = np.flatnonzero(rules != PIECE)
        self._starts: list[int] = shown.searchsorted(starts).tolist()
        self._rules: list[int] = rules[shown].tolist()
        self._rows: list[int] = in_order[shown, node.ROW].tolist()

    def outline(self, root: int) -> tuple[list[int], list[tuple[Hashable, ...]]] | None:
        """As `Derivation.outline`, if the kernel's listing of a root's proof is that as it stands."""
        start, end = self._starts[root : root + 2] if root + 1 < len(self._starts) else (0, 0)
        rules = self._rules[start:end]
        if not rules or MIXED in rules:
            return None
        return rules, list(map(self.model.tables.row_labels.__getitem__, self._rows[start:end]))

    def ways(self, problem: int) -> dict[Item, Way]:
        own = np.flatnonzero(self._nodes[:, node.PROBLEM] == problem)
        model, nodes = self.model, self._nodes[own].astype(np.int64)
        items = items_at(Places(nodes[:, node.SLAB], nodes[:, node.ROW], nodes[:, node.LANE]), self._geometry)
        chosen, children = nodes[:, node.WAY].tolist(), own.searchsorted(nodes[:, node.CHILDREN :]).tolist()
        steps, starts = model.weighted.way_steps.take(chosen, mode="clip").tolist(), model.weighted.step_starts.tolist()

        def premises(number: int) -> list[tuple[int, Item]]:
            """A node's premises that are items, each with its place in the rule. A temporary gives its own."""
            step = steps[number]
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
            if item.relation.is_declared:
                in_order = (premise for _, premise in sorted(premises(number), key=itemgetter(0)))
                ways[item] = Way(model.plan.steps[steps[number]].rule, tuple(in_order))
        return ways


class ForestProof(Derivation):
    """One problem's share of a forest."""

    def __init__(self, forest: Forest, problem: int, root: int) -> None:
        self._forest, self._problem, self._root = forest, problem, root
        self.root = Item(forest.model.plan.program.goal, ())

    @cached_property
    def ways(self) -> Mapping[Item, Way]:
        return self._forest.ways(self._problem)

    def outline(self) -> tuple[list[int], list[tuple[Hashable, ...]]]:
        return self._forest.outline(self._root) or super().outline()


def read_forest(run: Run, roots: Places, problems: Integers, first_of_ties: bool, listed: bool) -> Forest | None:
    """None if there are too many near ties to settle. Only if `listed` does it have the roots' outlines."""
    memory, count = run.memory, len(problems)
    precise, levels = run.encoding.arithmetic is MAX64, 16 + sum(run.geometry.sizes.values())
    stride, arity = node.CHILDREN + run.model.weighted.arity, run.model.weighted.arity
    # Weights above one can cancel others, leaving a score far smaller than the errors in it.
    memory.set(magnitude=run.log_range[1] * levels + precise * 1000, slack=ERROR_PER_LEVEL[precise] * levels)
    memory.set(greedy=first_of_ties, node_stride=stride, roots=count, listed_roots=count * listed)
    capacity = 1 << (count * (8 * levels if listed else 2)).bit_length()
    while capacity <= (LARGEST_FOREST if first_of_ties else min(LARGEST_FOREST, max(MOST_TIES, 16 * count))):
        nodes = np.empty((capacity, stride), np.int32)
        nodes[:count, node.SLAB], nodes[:count, node.ROW], nodes[:count, node.LANE] = roots
        nodes[:count, node.PROBLEM] = problems
        lengths = {"edges": capacity * (arity + 1), "node_table": 2 * capacity, "order_starts": count + 1}
        lengths |= dict.fromkeys(("node_value", "order", "pending"), capacity)
        memory.carve(np.empty(sum(memory.bytes_for(lengths)), np.uint8), lengths)
        memory.array("node_table").fill(node.NONE)
        memory.set(nodes=nodes, capacity=capacity, node_count=0, edge_count=0, next_node=0, overflow=0)
        run.finish("read_back")
        if not memory.integer("overflow"):
            return Forest(run, count, count * listed)
        capacity *= 4 if capacity < MOST_TIES // 2 else 2
    if first_of_ties:
        raise LimitError(f"reading the proofs back takes more than {LARGEST_FOREST:,} items")
    return None

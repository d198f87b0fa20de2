"""A forest that has been weighed with subsymbols, as a `Hypergraph` for k-best lists, samples and marginals.

Callers know a node by its key in the dense chart, and an edge by its origin there, so the dense chart's reader can
describe both. Inside the forest's arrays, nodes and edges have numbers of their own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from deductive.engine.dense.graph import DenseGraph
from deductive.engine.dense.kernel.blocks import SAME
from deductive.engine.dense.kernel.packed import CHILDREN, HYPEREDGE, NO_NODE, USE
from deductive.engine.dense.subsymbols.forest import RefinedForest
from deductive.engine.forest.hypergraph import Edge, FixedCounts, Hyperedges, Hypergraph, Node
from deductive.engine.forest.listed import Choice, ListedDerivation
from deductive.engine.forest.marginals import Marginals
from deductive.engine.forest.solution import Inference, Solution
from deductive.engine.inputs.facts import Floats, Integers
from deductive.errors import OptionError
from deductive.logic.rules import Item, Relation


class _Subsymbol(int):
    """A node's key together with one of its subsymbols, `state`. Sampling takes each such pair for a node."""

    state: int

    def __new__(cls, key: int, state: int) -> _Subsymbol:
        node = super().__new__(cls, key)
        node.state = state
        return node

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Subsymbol) and (int(self), self.state) == (int(other), other.state)

    def __hash__(self) -> int:
        return hash((int(self), self.state))


class RefinedGraph(Hypergraph):
    """One problem's hypergraph, after each refinement has weighed and pruned it.

    Args:
        coarse: the chart of the pass over plain labels.
        forest: the arrays into which that chart's forest is extracted. The batch's next problem reuses them.
        decodes: whether to find the best proof. A hyperedge is then scored by the greatest product of posterior
            probabilities in a proof that starts with it, and otherwise by its own posterior probability.
        prunes: whether hyperedges below a threshold are dropped.

    Attributes:
        best: with `decodes`, the best proof.
    """

    def __init__(self, coarse: DenseGraph, forest: RefinedForest, decodes: bool, prunes: bool) -> None:
        self._coarse, self._forest, self._decodes = coarse, forest, decodes
        self.program, self.problem, self.reader = coarse.program, coarse.problem, coarse.reader
        self.value, self.pruned, self.best = coarse.value, coarse.pruned, None
        if isinstance(coarse.root, int):
            self.value += forest.take(coarse.number, coarse.root)
            dropped = forest.node_count - np.count_nonzero(forest.array("alive")[: forest.node_count])
            self.pruned = max(self.pruned + int(dropped), int(prunes))
            model = forest.binding.model
            self._hyperedge_count = len(model.weighted.hyperedge_steps)
            self._fields = forest.array("edge_fields").reshape(-1, CHILDREN + model.weighted.arity)
        self.root = coarse.root if self.value > -math.inf else None
        if decodes and self.root is not None:
            gain, edges, nodes = forest.decode()
            keys = forest.array("node_key")[nodes].tolist()
            self.value = coarse.value + gain
            self.best = ListedDerivation(self.reader, [*map(Choice, keys, self._origins(edges), repeat(()))])

    def _origins(self, edges: Integers) -> list[Any]:
        """The dense chart's name for each of these edges: a hyperedge's number, or an axiom's with its use."""
        count, rows = self._hyperedge_count, self._fields[edges, :CHILDREN].tolist()
        return [hyperedge if hyperedge < count else (hyperedge - count, use) for hyperedge, use in rows]

    @cached_property
    def _live(self) -> dict[int, tuple[int, Integers]]:
        """For the key of each node that pruning kept: its number in the forest, and those of its remaining edges."""
        if self.root is None:
            return {}
        array, count = self._forest.array, self._forest.node_count
        places = np.flatnonzero(array("alive")[array("node_order")[:count]])
        nodes, live = array("node_order")[places], array("live")
        columns = (array("node_key")[nodes], nodes, array("first_edge")[places], array("live_end")[places])
        return {
            key: (node, live[first:end])
            for key, node, first, end in zip(*(column.tolist() for column in columns), strict=True)
        }

    @cached_property
    def _numbers(self) -> dict[tuple[Any, ...], int]:
        """The forest's number for each edge that `_edge` has returned, by its node's key, origin and children."""
        return {}

    def _edge(self, key: int, edge: int) -> Edge:
        """One of the forest's edges as callers know it: its origin, and its children's keys."""
        children = self._fields[edge, CHILDREN:]
        described = (
            self._origins(np.array([edge]))[0],
            (*self._forest.array("node_key")[children[children >= 0]].tolist(),),
        )
        self._numbers[key, *described] = edge
        return described

    def hyperedges(self, node: Any) -> Hyperedges:
        array, edges = self._forest.array, self._live[int(node)][1]
        if isinstance(node, _Subsymbol):
            return self._hyperedges_of_subsymbol(node, edges)
        if self._decodes:
            scores = array("edge_score")[edges]
            for children in self._fields[edges, CHILDREN:].T:
                scores += np.where(children == NO_NODE, 0, array("node_score")[children])
        else:
            scores = np.log(array("edge_probability")[edges].clip(1e-300))
        return Hyperedges(scores, lambda place: self._edge(node, edges.item(place)))

    @property
    def root_for_sampling(self) -> Node | None:
        """The root with its subsymbol. Samples draw subsymbols too, as only then is a proof a product of choices."""
        return _Subsymbol(self.root, 0) if isinstance(self.root, int) else None

    def _hyperedges_of_subsymbol(self, node: _Subsymbol, edges: Integers) -> Hyperedges:
        """One subsymbol's hyperedges: each edge with each choice of its children's subsymbols, by inside weight."""
        array, stride, weights, choices = self._forest.array, self._forest.last.integer("stride"), [], []
        for edge in edges.tolist():
            hyperedge, children = self._fields[edge, HYPEREDGE], self._fields[edge, CHILDREN:]
            block = array("hyperedge_block")[hyperedge]
            # Which child gives the block's left subsymbol, and which its right one. Negative where none does.
            sides = array("hyperedge_left")[hyperedge], array("hyperedge_right")[hyperedge]
            if block == SAME:
                factors, states = np.ones(1), (np.array([node.state]), np.array([0]))
            else:
                rows = slice(*array("block_rows")[block : block + 2])
                states = array("row_left")[rows], array("row_right")[rows]
                factors = array("factors")[array("block_first")[block] + node.state :: array("block_stride")[block]]
            row_weights = factors[: len(states[0])] * array("edge_factor")[edge]
            for side, chosen in zip(sides, states, strict=True):
                if side >= 0:
                    row_weights = row_weights * array("inside")[(children[side] + 1) * stride :][chosen]
            weights.append(row_weights)
            choices.append((edge, sides, states))
        ends = np.cumsum([len(row_weights) for row_weights in weights])

        def edge_at(place: int) -> Edge:
            number = int(ends.searchsorted(place, "right"))
            edge, sides, states = choices[number]
            origin, keys = self._edge(int(node), edge)
            row = place - ends[number]  # counted back from the end of this edge's rows
            chosen = {int(side): int(by_row[row]) for side, by_row in zip(sides, states, strict=True)}
            return origin, tuple(_Subsymbol(key, chosen.get(k, 0)) for k, key in enumerate(keys))  # type: ignore[arg-type]

        with np.errstate(divide="ignore"):
            return Hyperedges(np.log(np.concatenate(weights), dtype=np.float64), edge_at)

    def log_weight(self, estimate: float, choices: Sequence[Any]) -> float:
        """A proof's log weight, summed over its subsymbols. Its scores do not add up to that, so it is recomputed."""
        edges = [self._numbers[int(choice.node), choice.origin, (*map(int, choice.children),)] for choice in choices]
        return self._coarse.value + self._forest.weigh(edges, [self._live[int(choice.node)][0] for choice in choices])

    @cached_property
    def _items(self) -> dict[int, Item]:
        return {key: item for key in self._live if (item := self.reader.item(key))}

    @cached_property
    def _probabilities(self) -> tuple[Integers, Floats]:
        """All the edges that pruning kept, and the posterior probability of each."""
        edges = np.concatenate([np.zeros(0, np.int64), *(node_edges for _, node_edges in self._live.values())])
        return edges, self._forest.array("edge_probability")[edges]

    def item_counts(self, relation: Relation) -> Marginals:
        probabilities = self._forest.array("edge_probability")
        counts = {item: float(probabilities[self._live[key][1]].sum()) for key, item in self._items.items()}
        return Marginals.of(relation, self.problem, counts)

    def fact_counts(self, relation: Relation) -> Floats:
        edges, probabilities = self._probabilities
        of_axiom = self._fields[edges, HYPEREDGE] >= self._hyperedge_count if len(edges) else edges
        uses = self._fields[edges[of_axiom], USE] if len(edges) else edges
        return self._coarse.counts_of_uses(relation, uses, probabilities[of_axiom])

    def fixed_counts(self) -> FixedCounts | None:
        raise OptionError("with subsymbols there are no expected counts of rules or fixed inputs")

    def entropy(self) -> float:
        """An upper bound on the entropy: that of choosing each node's hyperedge independently, by its posterior."""
        by_node = (self._forest.array("edge_probability")[edges] for _, edges in self._live.values())
        return max(0.0, sum(float(-p[p > 0] @ np.log(p[p > 0] / p.sum())) for p in by_node))

    def solution(self) -> Solution:
        """Each item's log inside value under its best subsymbol, and with `decodes` its best hyperedge."""
        array, values, hyperedges = self._forest.array, dict[Item, Any](), dict[Item, Inference]()
        stride = self._forest.last.integer("stride")
        for key, item in self._items.items():
            node = self._live[key][0]
            first, end = array("label_first")[array("node_label")[node] :][:2]
            if (largest := array("inside")[(node + 1) * stride :][: end - first].max()) > 0:
                log_scale = float(array("node_log")[node] + array("node_exponent")[node] * math.log(2))
                values[item] = log_scale + math.log(largest)
            if self._decodes:
                origin, children = self._edge(key, array("best_edge").item(node))
                premises = tuple(self._items[child] for child in children if child in self._items)
                hyperedges[item] = Inference(self.reader.application(origin).rule, premises)
        return Solution(values, hyperedges)

"""The packed forest: each item in some proof of the goal, with all its hyperedges, by the rules as written."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from itertools import product
from operator import itemgetter
from typing import Any, NamedTuple

from attrs import frozen

from deductive._util.views import view
from deductive.engine.forest.hypergraph import Edge, Hypergraph, Node
from deductive.errors import LimitError
from deductive.logic.rules import Item, Rule
from deductive.semirings import VITERBI

MOST_HYPEREDGES = 1_000_000

_forest_record: Callable[..., dict[str, Any]] = view("forest_record")
_forest_dot: Callable[..., str] = view("forest_dot")


class Hyperedge(NamedTuple):
    """One application of a rule that proves an item.

    Attributes:
        rule: the rule.
        premises: the items and facts that it is applied to, in the rule's order.
        log_weight: the log of the product of the rule's weight and the weights of the facts among the premises.
    """

    rule: Rule
    premises: tuple[Item, ...]
    log_weight: float


@frozen(eq=False, repr=False)
class Forest:
    """All the proofs of the goal, packed so that each item appears once.

    Attributes:
        root: the goal, or None if it has no proof.
        ways: the hyperedges of each item, from the goal down. Facts have no entry.
    """

    root: Item | None
    ways: dict[Item, list[Hyperedge]]

    def as_dict(self) -> dict[str, Any]:
        """Returns the forest as dicts and lists, ready for `json.dumps`."""
        return _forest_record(self)

    def dot(self) -> str:
        """Returns the forest as source text for Graphviz's `dot`."""
        return _forest_dot(self)

    def __repr__(self) -> str:
        return f"<Forest of {len(self.ways):,} items and {sum(map(len, self.ways.values())):,} ways>"


def _check_size(hyperedge_count: int) -> None:
    if hyperedge_count > MOST_HYPEREDGES:
        raise LimitError(f"the forest has more than {MOST_HYPEREDGES:,} ways: prune it, as with the strategy topk:5")


def _all_edges(graph: Hypergraph) -> dict[Node, list[Edge]]:
    """Returns the hyperedges of every node that the root reaches, in breadth-first order."""
    edges: dict[Node, list[Edge]] = {graph.root: []}
    nodes, count = [graph.root], 0
    for node in nodes:
        scores, edge = graph.hyperedges(node)
        _check_size(count := count + len(scores))
        edges[node] = [*map(edge, range(len(scores)))]
        for child in (child for _, children in edges[node] for child in children):
            if child not in edges:
                edges[child] = []
                nodes.append(child)
    return edges


def forest_of(graph: Hypergraph) -> Forest:
    """Builds the packed forest of a hypergraph. Raises `LimitError` if it has too many hyperedges."""
    if graph.root is None:
        return Forest(None, {})
    edges, reader, rules = _all_edges(graph), graph.reader, (graph.program.written or graph.program).rules
    items, facts = {node: reader.item(node) for node in edges}, cache(lambda r: graph.problem.weighted(r, VITERBI))

    @cache
    def unfolded(node: Node) -> list[tuple[int, list[tuple[int, Item]]]]:
        """Lists a node's hyperedges as their rules and their premises, each premise after its slot.

        A temporary among the children is replaced by each of its own hyperedges in turn.
        """
        applications = []
        for origin, children in edges[node]:
            rule, used_facts, slots = reader.application(origin)
            choices = (
                [[(slot, item)]] if (item := items[child]) else [premises for _, premises in unfolded(child)]
                for slot, child in zip(slots, children, strict=True)
            )
            applications += [
                (rule, [*used_facts, *(pair for part in chosen for pair in part)]) for chosen in product(*choices)
            ]
        return applications

    def hyperedge(number: int, placed: list[tuple[int, Item]]) -> Hyperedge:
        rule = rules[number]
        premises = tuple(premise for _, premise in sorted(placed, key=itemgetter(0))[: len(rule.premises)])
        logs = (facts(premise.relation)[premise] for premise in premises if premise.relation.is_input)
        return Hyperedge(rule, premises, sum(logs, math.log(rule.weight)))

    ways, count = {}, 0
    for node, item in items.items():
        if item:
            _check_size(count := count + len(unfolded(node)))
            ways[item] = [hyperedge(*application) for application in unfolded(node)]
    return Forest(items[graph.root], ways)

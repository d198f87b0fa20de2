"""A chart's proofs from the best down, found one at a time.

A proof differs from the best one in some *detours*: places where a node takes a worse way than its best. Each proof is
made from the one that lacks its last detour in preorder (Lawler 1972), so none comes twice, and cycles need no care.
"""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import Any

from deductive.engine.hypergraph import Hypergraph, Node
from deductive.engine.kernel.listing import NEAR_TIE
from deductive.engine.proofs import MOST_PROOF_STEPS, too_long_a_proof
from deductive.engine.questions.listed import Choice


class _Ranked(Choice):
    """Attributes:
    rank, regret: its place among its node's ways, and how much lower its score is than the best's.
    detour: for a node's best way, the regret of the next one.
    size: for a node's best way, how many choices its best proof has.
    """

    __slots__ = ("detour", "rank", "regret", "size")
    rank: int
    regret: float
    detour: float
    size: int


class _Ranker:
    def __init__(self, graph: Hypergraph) -> None:
        self._graph = graph
        self._ways: dict[Node, tuple[list[Any], int]] = {}
        self._best: dict[Node, _Ranked] = {}

    def _way(self, node: Node, place: int) -> _Ranked | None:
        """In the order of the scores. Most nodes are asked for two, and a back end can find few faster than all."""
        ways, asked = self._ways.get(node) or ([], 0)
        if place >= asked == len(ways):
            asked = 8 * place + 2
            ways = self._graph.best_ways(node, asked)
            self._ways[node] = ways, asked
        if place >= len(ways):
            return None
        (score, (origin, children)), best = ways[place], ways[0][0]
        way = _Ranked(node, origin, children)
        way.rank, way.regret = place, best - score if best - score > NEAR_TIE * (10 + abs(best)) else 0.0
        return way

    def other_way(self, node: Node, rank: int) -> _Ranked | None:
        """From rank 1 on. The best way need not be the first of those that tie."""
        return self._way(node, rank - (rank <= self._best[node].rank))

    def _settle(self, root: Node) -> _Ranked:
        """Finds a best way for the node and all below it, such that none goes round a cycle of weight one."""
        best, path, barred = self._best, [self._way(root, 0)], {root}
        dead_ends: set[Node] = set()
        while path:
            way = path[-1]
            assert way is not None
            size = 1
            for child in way.children:
                if child not in best:
                    break
                size += best[child].size
            else:
                best[way.node], way.size = way, size
                other = self.other_way(way.node, 1)
                way.detour = other.regret if other else inf
                barred.remove(way.node)
                dead_ends.clear()
                path.pop()
                continue
            if child not in barred and child not in dead_ends:
                barred.add(child)
                path.append(self._way(child, 0))
            elif (other := self._way(way.node, way.rank + 1)) and (not other.regret or len(path) == 1):
                path[-1] = other
            else:
                barred.remove(way.node)
                dead_ends.add(way.node)
                path.pop()
        return best[root]

    def best_proofs(self, nodes: tuple[Node, ...]) -> list[_Ranked]:
        """End to end, in preorder."""
        best, found, pending = self._best, [], list(nodes[::-1])
        if sum((best.get(node) or self._settle(node)).size for node in nodes) > MOST_PROOF_STEPS:
            raise too_long_a_proof()
        while pending:
            found.append(way := best[pending.pop()])
            pending += way.children[::-1]
        return found


def ranked(graph: Hypergraph) -> Iterator[tuple[float, list[_Ranked]]]:
    """Each proof's log weight and its choices."""
    if graph.root is None:
        return
    ranker, serial = _Ranker(graph), count()
    # A regret, a tie breaker, and how to make the proof: its source, the detours left to that, and the way to take.
    waiting: list[tuple[float, int, float, list[_Ranked], list[tuple[float, int]], int, int]] = []

    def offer_next_place(regret: float, proof: list[_Ranked], places: list[tuple[float, int]]) -> None:
        if places:
            detour, place = places.pop()
            heappush(waiting, (regret + detour, next(serial), regret, proof, places, place, 1))

    regret, proof, first_free = 0.0, ranker.best_proofs((graph.root,)), 0
    while True:
        yield graph.value - regret, proof
        places = [(way.detour, place) for place, way in enumerate(proof[first_free:], first_free) if way.detour < inf]
        places.sort(reverse=True)
        offer_next_place(regret, proof, places)
        if not waiting:
            return
        regret, _, before, source, places, place, rank = heappop(waiting)
        replaced = source[place]
        if rank == 1:
            offer_next_place(before, source, places)
        if following := ranker.other_way(replaced.node, rank + 1):
            later = max(regret, before + following.regret)
            heappush(waiting, (later, next(serial), before, source, places, place, rank + 1))
        way = ranker.other_way(replaced.node, rank)
        assert way is not None
        proof = [*source[:place], way, *ranker.best_proofs(way.children), *source[place + replaced.size :]]
        first_free = place + 1

"""A chart's proofs from the best down, found one at a time.

A proof differs from the best one in some *detours*: places where a node takes a worse way than its best. Each proof is
made from the one that lacks its last detour in preorder (Lawler 1972), so none comes twice, and cycles need no care.
"""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import compress, count
from operator import attrgetter
from typing import Any

from deductive.engine.forest.hypergraph import Hypergraph, Node
from deductive.engine.forest.listed import Choice
from deductive.engine.forest.proofs import MOST_PROOF_STEPS, too_long_a_proof
from deductive.engine.jit.tolerances import NEAR_TIE

# Stands for a regret of zero, so that a node with a second way has a true `detour`.
_NO_REGRET = 1e-300
_detour_of = attrgetter("detour")


class _Ranked(Choice):
    """Attributes:
    rank, regret: its place among its node's ways, and how much lower its score is than the best's.
    detour: for a node's best way, the regret of the next one, or 0 if there is none.
    size: for a node's best way, how many choices its best proof has.
    """

    __slots__ = ("detour", "rank", "regret", "size")
    rank: int
    regret: float
    detour: float
    size: int


def _regret(best: float, score: float) -> float:
    return best - score if best - score > NEAR_TIE * (10 + abs(best)) else _NO_REGRET


class _Ranker:
    def __init__(self, graph: Hypergraph) -> None:
        self._graph = graph
        self._hyperedges: dict[Node, tuple[Any, ...]] = {}
        self._best: dict[Node, _Ranked] = {}

    def _hyperedge(self, node: Node, place: int) -> _Ranked | None:
        """In the order of the scores. Most nodes are asked for two, and a back end can find few faster than all."""
        scores, edge, asked = self._hyperedges.get(node) or ([], None, 0)
        if place >= asked == len(scores):
            asked = 8 * place + 2
            scores, edge = self._graph.best_hyperedges(node, asked)
            self._hyperedges[node] = scores, edge, asked
        if place >= len(scores):
            return None
        hyperedge = _Ranked(node, *edge(place))
        hyperedge.rank, hyperedge.regret = place, _regret(scores[0], scores[place]) if place else _NO_REGRET
        return hyperedge

    def other_hyperedge(self, node: Node, rank: int) -> _Ranked | None:
        """From rank 1 on. The best way need not be the first of those that tie."""
        return self._hyperedge(node, rank - (rank <= self._best[node].rank))

    def _settle(self, root: Node) -> _Ranked:
        """Finds a best way for the node and all below it, such that none goes round a cycle of weight one."""
        best, path, barred = self._best, [self._hyperedge(root, 0)], {root}
        dead_ends: set[Node] = set()
        while path:
            hyperedge = path[-1]
            assert hyperedge is not None
            node, size = hyperedge.node, 1
            for child in hyperedge.children:
                if child not in best:
                    break
                size += best[child].size
            else:
                if size > MOST_PROOF_STEPS:
                    raise too_long_a_proof()
                best[node], hyperedge.size, scores = hyperedge, size, self._hyperedges[node][0]
                hyperedge.detour = (
                    _NO_REGRET if hyperedge.rank else _regret(scores[0], scores[1]) if len(scores) > 1 else 0
                )
                barred.remove(node)
                dead_ends.clear()
                path.pop()
                continue
            if child not in barred and child not in dead_ends:
                barred.add(child)
                path.append(self._hyperedge(child, 0))
            elif (other := self._hyperedge(node, hyperedge.rank + 1)) and (
                other.regret == _NO_REGRET or len(path) == 1
            ):
                path[-1] = other
            else:
                barred.remove(node)
                dead_ends.add(node)
                path.pop()
        return best[root]

    def add_best_proofs(self, nodes: tuple[Node, ...], proof: list[_Ranked]) -> None:
        """End to end, in preorder."""
        known, pending = self._best.get, list(nodes[::-1])
        while pending:
            hyperedge = known(node := pending.pop()) or self._settle(node)
            proof.append(hyperedge)
            pending += hyperedge.children[::-1]


def ranked(graph: Hypergraph) -> Iterator[tuple[float, list[_Ranked]]]:
    """Each proof's log weight and its choices."""
    if graph.root is None:
        return
    ranker, serial = _Ranker(graph), count()
    # A regret, a tie breaker, and how to make the proof: its source, the detours left to that, and the way to take.
    waiting: list[tuple[float, int, float, list[_Ranked], list[int], int, int, _Ranked | None]] = []

    def offer_next_place(regret: float, proof: list[_Ranked], places: list[int]) -> None:
        if places:
            place = places.pop()
            heappush(waiting, (regret + proof[place].detour, next(serial), regret, proof, places, place, 1, None))

    regret, proof, first_free = 0.0, list[_Ranked](), 0
    ranker.add_best_proofs((graph.root,), proof)
    while True:
        yield graph.value - (regret if regret > 1e-200 else 0), proof
        detours = [0.0] * first_free + [*map(_detour_of, proof[first_free:])]
        offer_next_place(regret, proof, sorted(compress(count(), detours), key=detours.__getitem__, reverse=True))
        if not waiting:
            return
        regret, _, before, source, places, place, rank, hyperedge = heappop(waiting)
        replaced = source[place]
        if hyperedge is None:
            offer_next_place(before, source, places)
            hyperedge = ranker.other_hyperedge(replaced.node, 1)
            assert hyperedge is not None
        if following := ranker.other_hyperedge(replaced.node, rank + 1):
            later = max(regret, before + following.regret)
            heappush(waiting, (later, next(serial), before, source, places, place, rank + 1, following))
        proof, first_free = source[:place], place + 1
        proof.append(hyperedge)
        ranker.add_best_proofs(hyperedge.children, proof)
        proof += source[place + replaced.size :]

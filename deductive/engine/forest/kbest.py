"""Enumerates a chart's proofs lazily, from the best down.

A proof differs from the best one in some *detours*: places where a node takes a hyperedge other than its best. The
*regret* of a detour is the log weight that it loses, and a proof's regret is the sum of its detours'. Each proof is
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

# Stands for a regret of zero, so that `detour` is nonzero for every node that has a second hyperedge.
_NO_REGRET = 1e-300
_detour_of = attrgetter("detour")


class _Ranked(Choice):
    """A choice of hyperedge, with its standing among the hyperedges of its node.

    Attributes:
        rank: its index in the order of their scores.
        regret: how much lower its score is than the best score.
        detour: set only for a node's best hyperedge: the regret of the next best, or 0 if there is no other.
        size: set only for a node's best hyperedge: how many choices the node's best proof has.
    """

    __slots__ = ("detour", "rank", "regret", "size")
    rank: int
    regret: float
    detour: float
    size: int


def _regret(best: float, score: float) -> float:
    return best - score if best - score > NEAR_TIE * (10 + abs(best)) else _NO_REGRET


class _Ranker:
    """Orders each node's hyperedges and finds its best proof, for just the nodes that are asked about."""

    def __init__(self, graph: Hypergraph) -> None:
        self._graph = graph
        self._hyperedges: dict[Node, tuple[Any, ...]] = {}
        self._best: dict[Node, _Ranked] = {}

    def _hyperedge(self, node: Node, place: int) -> _Ranked | None:
        """Returns the node's hyperedge at this place in the order of scores, or None if it has too few.

        Most nodes are asked for only two, and a back end can find a few faster than all, so more are fetched on demand.
        """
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
        """Returns the node's best alternative for rank 1, its next best for rank 2, and so on; then None.

        The hyperedge of the node's best proof is skipped. It need not be the first of those that tie.
        """
        return self._hyperedge(node, rank - 1 if rank <= self._best[node].rank else rank)

    def _settle(self, root: Node) -> _Ranked:
        """Chooses a best hyperedge for the node and all below it, such that no proof goes round a cycle.

        A cycle of weight one ties with the proof that avoids it. So this searches depth first, and where a hyperedge
        leads back to a node on the path, tries the next one that ties. A node that has none left is a dead end until
        some other node is settled.
        """
        best, path, on_path = self._best, [self._hyperedge(root, 0)], {root}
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
                if hyperedge.rank:  # an earlier hyperedge ties with this one
                    hyperedge.detour = _NO_REGRET
                else:
                    hyperedge.detour = _regret(scores[0], scores[1]) if len(scores) > 1 else 0
                on_path.remove(node)
                dead_ends.clear()
                path.pop()
                continue
            if child not in on_path and child not in dead_ends:
                on_path.add(child)
                path.append(self._hyperedge(child, 0))
            elif (other := self._hyperedge(node, hyperedge.rank + 1)) and (
                other.regret == _NO_REGRET or len(path) == 1
            ):
                path[-1] = other
            else:
                on_path.remove(node)
                dead_ends.add(node)
                path.pop()
        return best[root]

    def add_best_proofs(self, nodes: tuple[Node, ...], proof: list[_Ranked]) -> None:
        """Appends the best proof of each of the nodes to `proof`, in preorder."""
        known, pending = self._best.get, list(nodes[::-1])
        while pending:
            hyperedge = known(node := pending.pop()) or self._settle(node)
            proof.append(hyperedge)
            pending += hyperedge.children[::-1]


def ranked(graph: Hypergraph) -> Iterator[tuple[float, list[_Ranked]]]:
    """Yields every proof of the goal, best first, as its log weight and its choices in preorder."""
    if graph.root is None:
        return
    ranker, serial = _Ranker(graph), count()
    # The candidates for the next proof, each one detour away from a `source` proof that was yielded. An entry has its
    # regret, a tie breaker, the source's regret, the source, the places there whose detours are yet to be offered, the
    # place of this detour, and the rank and the hyperedge that it takes (None until it is needed, for rank 1).
    waiting: list[tuple[float, int, float, list[_Ranked], list[int], int, int, _Ranked | None]] = []

    def offer_next_place(regret: float, proof: list[_Ranked], places: list[int]) -> None:
        """Adds the candidate that takes the cheapest detour left, which is at the last of `places`."""
        if places:
            place = places.pop()
            heappush(waiting, (regret + proof[place].detour, next(serial), regret, proof, places, place, 1, None))

    regret, proof, first_free = 0.0, list[_Ranked](), 0
    ranker.add_best_proofs((graph.root,), proof)
    while True:
        yield graph.value - (regret if regret > 1e-200 else 0), proof
        # A new detour must come after the proof's last one, or the same proof could be reached twice.
        detours = [0.0] * first_free + [*map(_detour_of, proof[first_free:])]
        offer_next_place(regret, proof, sorted(compress(count(), detours), key=detours.__getitem__, reverse=True))
        if not waiting:
            return
        regret, _, source_regret, source, places, place, rank, hyperedge = heappop(waiting)
        replaced = source[place]
        if hyperedge is None:
            offer_next_place(source_regret, source, places)
            hyperedge = ranker.other_hyperedge(replaced.node, 1)
            assert hyperedge is not None
        if following := ranker.other_hyperedge(replaced.node, rank + 1):
            later = max(regret, source_regret + following.regret)
            heappush(waiting, (later, next(serial), source_regret, source, places, place, rank + 1, following))
        proof, first_free = source[:place], place + 1
        proof.append(hyperedge)
        ranker.add_best_proofs(hyperedge.children, proof)
        proof += source[place + replaced.size :]

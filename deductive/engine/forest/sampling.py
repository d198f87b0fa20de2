"""Draws proofs in proportion to their weights, from the goal down."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from random import Random

from deductive.engine.forest.hypergraph import Hypergraph, Node
from deductive.engine.forest.listed import Choice
from deductive.engine.forest.proofs import MOST_PROOF_STEPS, too_long_a_proof


class _Urn:
    """Draws among one node's hyperedges, and builds each only when it is first drawn."""

    def __init__(self, graph: Hypergraph, node: Node) -> None:
        self._node, self._hyperedges = node, graph.hyperedges(node)
        self._probabilities = self._hyperedges.probabilities
        self._cumulative: list[float] = self._probabilities.cumsum().tolist()
        self._drawn: dict[int, tuple[Choice, float]] = {}

    def draw(self, random: Random) -> tuple[Choice, float]:
        """Returns a random hyperedge, and the logarithm of its probability."""
        place = bisect_right(self._cumulative, random.random() * self._cumulative[-1])
        if place not in self._drawn:
            self._drawn[place] = Choice(self._node, *self._hyperedges.edge(place)), math.log(self._probabilities[place])
        return self._drawn[place]


def samples(graph: Hypergraph, random: Random) -> Iterator[tuple[float, list[Choice]]]:
    """Yields random proofs without end, each as its log weight and its choices in preorder."""
    urns: dict[Node, _Urn] = {}
    while graph.root is not None:
        log_weight, proof, pending = graph.value, [], [graph.root_for_sampling]
        while pending:
            if (node := pending.pop()) not in urns:
                urns[node] = _Urn(graph, node)
            choice, log_probability = urns[node].draw(random)
            proof.append(choice)
            log_weight += log_probability
            pending += choice.children[::-1]
            if len(proof) > MOST_PROOF_STEPS:
                raise too_long_a_proof()
        yield log_weight, proof

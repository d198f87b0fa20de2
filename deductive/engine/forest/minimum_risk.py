"""Finds the proof with the fewest expected errors (minimum Bayes risk).

A *part* is what an item counts as when proofs are compared, such as a labelled span. A proof makes an error for each
part that it has and the true proof lacks, and the reverse. So the *gain* of having a part is its probability less one
half, and the decoder maximizes the total gain. A unary chain can have one part several times; its k-th copy then has
the probability that there are k or more.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable
from typing import NamedTuple

import numpy as np

from deductive.engine.forest.hypergraph import Hyperedges, Hypergraph, Node
from deductive.engine.forest.listed import Choice
from deductive.engine.forest.proofs import MOST_PROOF_STEPS, too_long_a_proof
from deductive.engine.inputs.facts import Floats, Integers
from deductive.logic.rules import Item

# Gives an item's part, or None if the item is not scored.
Part = Callable[[Item], Hashable | None]
# A hyperedge whose expected count is below this is not tried, unless its node has no other.
LEAST_PROBABILITY = 1e-3
# The weight of a proof's log probability beside its gain: of proofs with equal gains, the likeliest wins.
TIE_BREAKER = 1e-9


class _Best(NamedTuple):
    """A node's proof of highest gain. `parts` are those of its parts that have the node's own positions."""

    gain: float
    log_probability: float
    choice: Choice
    parts: tuple[Hashable, ...] = ()


class _Seen(NamedTuple):
    """A node that the decoder has visited.

    Attributes:
        positions: the item's positions, or None for a temporary.
        part: the item's part, or None if it has none.
        uses: its expected count. Where that is unknown, the count of the hyperedge by which it was first reached.
        order: the indexes of its hyperedges, from the most probable down.
        tried: the first of those hyperedges, as far as they have been tried, with their probabilities.
    """

    positions: tuple[int, ...] | None
    part: Hashable
    uses: float
    hyperedges: Hyperedges
    probabilities: Floats
    order: Integers
    tried: list[tuple[float, Choice]]


class _Decoder:
    """Finds each node's proof of highest gain, by a depth-first search over the probable hyperedges."""

    def __init__(self, graph: Hypergraph, part: Part) -> None:
        self._graph, self._part, program = graph, part, graph.program
        self._counts: dict[Item, float] = {}
        for relation in program.relations:
            if relation.position_fields and not relation.is_input:
                self._counts |= graph.item_counts(relation).items(LEAST_PROBABILITY / 10)
        self._part_counts: defaultdict[Hashable, float] = defaultdict(float)
        for item, count in self._counts.items():
            self._part_counts[part(program.as_written(item))] += count
        self.best: dict[Node, _Best] = {}
        self._seen: dict[Node, _Seen] = {}
        self._copies: dict[Hashable, list[float]] = {}
        self._on_path: set[Node] = set()
        self._dead_ends: set[Node] = set()

    def _see(self, node: Node, count: float) -> _Seen:
        item, hyperedges = self._graph.reader.item(node), self._graph.hyperedges(node)
        part = self._part(self._graph.program.as_written(item)) if item and item.relation.position_fields else None
        probabilities, count = hyperedges.probabilities, self._counts.get(item, count) if item else count
        order = (-probabilities).argsort(kind="stable")
        self._seen[node] = seen = _Seen(
            item.positions if item else None, part, count, hyperedges, probabilities, order, []
        )
        return seen

    def _gain(self, part: Hashable, below: int) -> float:
        """Returns the gain of a part that has `below` copies of itself under it."""
        probabilities = self._copies.get(part) or [self._part_counts.get(part, 0.0)]
        return min(1.0, probabilities[below] if below < len(probabilities) else 0.0) - 0.5

    def _visit(self, node: Node, count: float) -> Generator[tuple[Node, float], None, None]:
        """Finds the node's best proof that goes round no cycle, and stores it in `best`.

        In place of recursion, it yields each child that must be visited first, with the count of the hyperedge that
        leads there. A node with no such proof is a dead end until some other node gets a proof.
        """
        seen, best = self._seen.get(node) or self._see(node, count), None
        self._on_path.add(node)
        for rank, place in enumerate(seen.order):
            probability = seen.probabilities.item(place)
            if not probability or (best and seen.uses * probability < LEAST_PROBABILITY):
                break
            if rank == len(seen.tried):
                seen.tried.append((probability, Choice(node, *seen.hyperedges.edge(place))))
            choice, gain, log_probability = seen.tried[rank][1], 0.0, math.log(probability)
            parts: tuple[Hashable, ...] = ()
            for child in choice.children:
                if child not in self.best and child not in self._on_path and child not in self._dead_ends:
                    yield child, seen.uses * probability
                if (below := self.best.get(child)) is None:
                    break
                gain, log_probability = gain + below.gain, log_probability + below.log_probability
                if seen.positions is None or self._seen[child].positions in (None, seen.positions):
                    parts += below.parts
            else:
                if seen.part is not None:
                    gain, parts = gain + self._gain(seen.part, parts.count(seen.part)), (*parts, seen.part)
                if not best or gain - best.gain > TIE_BREAKER * (best.log_probability - log_probability):
                    best = _Best(gain, log_probability, choice, parts)
        self._on_path.remove(node)
        if best:
            self.best[node] = best
            self._dead_ends.clear()
        else:
            self._dead_ends.add(node)

    def _search(self, root: Node) -> None:
        self.best, self._dead_ends, visits = {}, set(), [self._visit(root, 1.0)]
        while visits:
            if needed := next(visits[-1], None):
                visits.append(self._visit(*needed))
            else:
                visits.pop()

    def _copy_probabilities(self, part: Hashable, nodes: list[Node]) -> list[float]:
        """Returns the probabilities of at least 1, 2, … copies of a part, or nothing if it cannot lie over itself.

        From the top down, the nodes that have the part's positions form a Markov chain. `nodes` are those that count as
        the part; the chain's other nodes are appended to it, and then summed out.
        """
        places, positions = {node: k for k, node in enumerate(nodes)}, self._seen[nodes[0]].positions
        part_size, steps = len(nodes), []
        for place, node in enumerate(nodes):
            for probability, choice in self._seen[node].tried:
                for child in choice.children:
                    if child in self._seen and self._seen[child].positions in (None, positions):
                        if places.setdefault(child, len(nodes)) == len(nodes):
                            nodes.append(child)
                        steps.append((place, places[child], probability))
        if all(target >= part_size for _, target, _ in steps):
            return []
        moves, counts = (
            np.zeros((len(nodes), len(nodes))),
            np.array([self._seen[node].uses for node in nodes[:part_size]]),
        )
        for source, target, probability in steps:
            moves[source, target] += probability
        detours = (
            np.linalg.pinv(np.eye(len(nodes) - part_size) - moves[part_size:, part_size:])
            @ moves[part_size:, :part_size]
        )
        returns, probabilities = moves[:part_size, :part_size] + moves[:part_size, part_size:] @ detours, []
        # A chain with k or more copies has just one with k - 1 below it.
        exactly = 1 - returns.sum(axis=1)
        for _ in range(part_size):
            probabilities.append(float(counts @ exactly))
            exactly = returns @ exactly
        return [probabilities[0] + max(0.0, self._part_counts[part] - counts.sum()), *probabilities[1:]]

    def solve(self, root: Node) -> None:
        """Fills in `best`. If the first search finds parts that can lie over themselves, a second allows for them."""
        self._search(root)
        nodes: dict[Hashable, list[Node]] = {}
        for node, seen in self._seen.items():
            if seen.part is not None:
                nodes.setdefault(seen.part, []).append(node)
        self._copies = {
            part: probabilities
            for part, part_nodes in nodes.items()
            if (probabilities := self._copy_probabilities(part, part_nodes))
        }
        if self._copies:
            self._search(root)


def least_risky(graph: Hypergraph, part: Part) -> tuple[float, list[Choice]] | None:
    """Returns the log weight and the choices of the proof of highest gain, or None if the goal has no proof.

    An item without positions is no part.
    """
    if graph.root is None:
        return None
    decoder, proof, pending = _Decoder(graph, part), [], [graph.root]
    decoder.solve(graph.root)
    while pending:
        proof.append(decoder.best[pending.pop()].choice)
        pending += proof[-1].children[::-1]
        if len(proof) > MOST_PROOF_STEPS:
            raise too_long_a_proof()
    return graph.value + decoder.best[graph.root].log_probability, proof

"""The proof with the fewest errors to be expected (minimum Bayes risk).

A *part* is whatever an item counts as. A proof errs in each part that it has and the true proof lacks, and the other
way round; so it gains by a part just if that part's probability is above one half. Where a part can lie over itself,
its k-th copy has the probability that there are k or more.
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

Part = Callable[[Item], Hashable | None]
# Ways that are less probable than this are not tried, unless their item has no other.
LEAST_PROBABILITY = 1e-3
# Of proofs with one gain, this favours the likeliest.
TIE_BREAKER = 1e-9


class _Best(NamedTuple):
    """`parts` are those of the proof that have its root's positions."""

    gain: float
    log_probability: float
    choice: Choice
    parts: tuple[Hashable, ...] = ()


class _Seen(NamedTuple):
    """A node, and those of its ways that have been tried. A planner's temporary has no positions."""

    positions: tuple[int, ...] | None
    part: Hashable
    uses: float
    hyperedges: Hyperedges
    probabilities: Floats
    order: Integers
    tried: list[tuple[float, Choice]]


class _Decoder:
    def __init__(self, graph: Hypergraph, part: Part) -> None:
        self._graph, self._part, program = graph, part, graph.program
        self._counts: dict[Item, float] = {}
        for relation in program.relations:
            if relation.position_fields and not relation.is_input:
                self._counts |= graph.item_counts(relation).items(LEAST_PROBABILITY / 10)
        self._parts: defaultdict[Hashable, float] = defaultdict(float)
        for item, count in self._counts.items():
            self._parts[part(program.as_written(item))] += count
        self.best: dict[Node, _Best] = {}
        self._seen: dict[Node, _Seen] = {}
        self._copies: dict[Hashable, list[float]] = {}
        self._barred: set[Node] = set()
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
        probabilities = self._copies.get(part) or [self._parts.get(part, 0.0)]
        return min(1.0, probabilities[below] if below < len(probabilities) else 0.0) - 0.5

    def _visit(self, node: Node, count: float) -> Generator[tuple[Node, float], None, None]:
        """Yields each node that it needs first. It goes round no cycle."""
        seen, best = self._seen.get(node) or self._see(node, count), None
        self._barred.add(node)
        for rank, place in enumerate(seen.order):
            probability = seen.probabilities.item(place)
            if not probability or (best and seen.uses * probability < LEAST_PROBABILITY):
                break
            if rank == len(seen.tried):
                seen.tried.append((probability, Choice(node, *seen.hyperedges.edge(place))))
            choice, gain, log_probability, parts = (
                seen.tried[rank][1],
                0.0,
                math.log(probability),
                tuple[Hashable, ...](),
            )
            for child in choice.children:
                if child not in self.best and child not in self._barred and child not in self._dead_ends:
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
        self._barred.remove(node)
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
        """For each k, the probability of k or more; nothing if it cannot lie over itself.

        From the top down, the nodes that have its positions form a Markov chain.
        """
        places, positions = {node: k for k, node in enumerate(nodes)}, self._seen[nodes[0]].positions
        own, steps = len(nodes), []
        for place, node in enumerate(nodes):
            for probability, choice in self._seen[node].tried:
                for child in choice.children:
                    if child in self._seen and self._seen[child].positions in (None, positions):
                        if places.setdefault(child, len(nodes)) == len(nodes):
                            nodes.append(child)
                        steps.append((place, places[child], probability))
        if all(target >= own for _, target, _ in steps):
            return []
        moves, counts = np.zeros((len(nodes), len(nodes))), np.array([self._seen[node].uses for node in nodes[:own]])
        for source, target, probability in steps:
            moves[source, target] += probability
        detours = np.linalg.pinv(np.eye(len(nodes) - own) - moves[own:, own:]) @ moves[own:, :own]
        returns, probabilities = moves[:own, :own] + moves[:own, own:] @ detours, []
        # A chain with k or more copies has just one with k - 1 below it.
        exactly = 1 - returns.sum(axis=1)
        for _ in range(own):
            probabilities.append(float(counts @ exactly))
            exactly = returns @ exactly
        return [probabilities[0] + max(0.0, self._parts[part] - counts.sum()), *probabilities[1:]]

    def solve(self, root: Node) -> None:
        """The first search finds the ways, and with them the parts that can lie over themselves."""
        self._search(root)
        nodes: dict[Hashable, list[Node]] = {}
        for node, seen in self._seen.items():
            if seen.part is not None:
                nodes.setdefault(seen.part, []).append(node)
        self._copies = {
            part: probabilities for part, own in nodes.items() if (probabilities := self._copy_probabilities(part, own))
        }
        if self._copies:
            self._search(root)


def least_risky(graph: Hypergraph, part: Part) -> tuple[float, list[Choice]] | None:
    """The proof's log weight and its choices. Items without positions are no parts."""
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

"""The proof with the fewest errors to be expected (minimum Bayes risk).

A *part* is whatever an item counts as. A proof errs in each part that it has and the true proof lacks, and the other
way round; so it gains by a part just if that part's probability is above one half.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable
from typing import NamedTuple

from deductive.engine.hypergraph import Hypergraph, Node
from deductive.engine.proofs import MOST_PROOF_STEPS, too_long_a_proof
from deductive.engine.questions.listed import Choice
from deductive.logic.rules import Item

Part = Callable[[Item], Hashable | None]
# Ways that are less probable than this are not tried, unless their item has no other.
LEAST_PROBABILITY = 1e-3
# Of proofs with one gain, this favours the likeliest.
TIE_BREAKER = 1e-9


class _Best(NamedTuple):
    gain: float
    log_chance: float
    choice: Choice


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
        self._barred: set[Node] = set()
        self._dead_ends: set[Node] = set()

    def _gain(self, item: Item | None) -> float:
        own = self._part(self._graph.program.as_written(item)) if item and item.relation.position_fields else None
        return 0.0 if own is None else min(1.0, self._parts.get(own, 0.0)) - 0.5

    def _visit(self, node: Node, count: float) -> Generator[tuple[Node, float], None, None]:
        """Yields each node that it needs first. It goes round no cycle, as a part counts only once."""
        item, ways, best = self._graph.reader.item(node), self._graph.ways(node), None
        count, chances = self._counts.get(item, count) if item else count, ways.chances
        self._barred.add(node)
        for place in (-chances).argsort(kind="stable"):
            chance = chances.item(place)
            if not chance or (best and count * chance < LEAST_PROBABILITY):
                break
            origin, children = ways.edge(place)
            gain, log_chance = 0.0, math.log(chance)
            for child in children:
                if child not in self.best and child not in self._barred and child not in self._dead_ends:
                    yield child, count * chance
                if (below := self.best.get(child)) is None:
                    break
                gain, log_chance = gain + below.gain, log_chance + below.log_chance
            else:
                if not best or gain - best.gain > TIE_BREAKER * (best.log_chance - log_chance):
                    best = _Best(gain, log_chance, Choice(node, origin, children))
        self._barred.remove(node)
        if best:
            self.best[node] = _Best(best.gain + self._gain(item), *best[1:])
            self._dead_ends.clear()
        else:
            self._dead_ends.add(node)

    def solve(self, root: Node) -> None:
        visits = [self._visit(root, 1.0)]
        while visits:
            if needed := next(visits[-1], None):
                visits.append(self._visit(*needed))
            else:
                visits.pop()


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
    return graph.value + decoder.best[graph.root].log_chance, proof

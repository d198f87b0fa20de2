"""The interpreter's solution as a hypergraph. Its counts are the reference for the kernels'."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from deductive.engine.forest.hypergraph import Application, Edge, FixedCounts, Hyperedges, Hypergraph, Node, Reader
from deductive.engine.forest.marginals import Marginals
from deductive.engine.forest.solution import Inference, Solution
from deductive.engine.inputs.facts import Floats
from deductive.engine.inputs.problem import Problem
from deductive.engine.inputs.vocabulary import decoded
from deductive.logic.rules import Item, Relation
from deductive.logic.system import Program
from deductive.semirings import INSIDE
from deductive.semirings.equations import solve

# A hyperedge whose log probability is below this adds nothing to any count. It is skipped since it may lead to masked
# items, whose values are so coarsely rounded that a cycle among them would seem to have probability one.
NEGLIGIBLE_LOG = -1500.0


class InterpretedGraph(Hypergraph):
    """The hypergraph of a problem that the interpreter has solved. Its nodes are items."""

    def __init__(self, program: Program, problem: Problem, solution: Solution) -> None:
        self.program, self.problem, self._solution, self.reader = program, problem, solution, Reader()
        self.value, self.pruned = solution.values.get(program.goal_item, -math.inf), len(solution.dropped)
        self.root = program.goal_item if self.value > -math.inf else None

    def _score(self, hyperedge: Inference) -> float:
        return math.fsum(self._solution.factors[factor] for factor in hyperedge.factors)

    def hyperedges(self, node: Node) -> Hyperedges:
        assert isinstance(node, Item)
        hyperedges = sorted(
            self._solution.hyperedges[node],
            key=lambda hyperedge: hyperedge.without_facts() != self._solution.best.get(node),
        )

        def edge(place: int) -> Edge:
            premises = list(enumerate(hyperedges[place].premises))
            facts = tuple((slot, premise) for slot, premise in premises if premise.relation.is_input)
            items = {slot: premise for slot, premise in premises if not premise.relation.is_input}
            return Application(hyperedges[place].rule, facts, tuple(items)), tuple(items.values())

        return Hyperedges(np.array([*map(self._score, hyperedges)]), edge)

    def counts(self, uses: Mapping[Item, float]) -> Counter[Item | int]:
        """Finds the expected count of each item, fact and rule (by number), given the counts of the items on top.

        `uses` has the counts that come from outside this graph: for a whole problem, just the goal's. Any other count
        is the sum, over the hyperedges that use the item, of the hyperedge's probability times its head's count. These
        equations are solved in log space.
        """
        known: dict[Any, float] = {("uses", item): math.log(count) for item, count in uses.items()}
        equations: defaultdict[Any, list[tuple[Any, ...]]] = defaultdict(
            list, {item: [(("uses", item),)] for item in uses}
        )
        reached = list(uses)
        for head in reached:
            for hyperedge in self._solution.hyperedges[head]:
                known[head, hyperedge] = self._score(hyperedge) - self._solution.values[head]
                if known[head, hyperedge] < NEGLIGIBLE_LOG:
                    continue
                for factor in hyperedge.factors:
                    if isinstance(factor, Item) and not factor.relation.is_input and factor not in equations:
                        reached.append(factor)
                    equations[factor].append((head, (head, hyperedge)))
        logs = solve(equations, known, INSIDE)
        return Counter({factor: math.exp(logs[factor]) for factor in equations})

    @cached_property
    def _counts(self) -> Any:
        return self.counts({self.program.goal_item: self.problem.weight} if self.root else {})

    def item_counts(self, relation: Relation) -> Marginals:
        return Marginals.of(relation, self.problem, {k: n for k, n in self._counts.items() if isinstance(k, Item)})

    def fact_counts(self, relation: Relation) -> Floats:
        return self.problem.facts[relation].form.arranged(self._by_fact(relation, self._counts))

    def fixed_counts(self) -> FixedCounts:
        return self.fixed_part(self._counts)

    def fixed_part(self, counts: Any) -> FixedCounts:
        """Picks from the result of `counts` the rules, facts and items that all problems share."""
        program = self.program
        items = {item: count for item, count in counts.items() if isinstance(item, Item)}
        used = {item.relation for item in items}
        return FixedCounts(
            np.array([counts[number] for number in range(len(program.rules))], np.float64),
            {relation: self._by_fact(relation, counts) for relation in used if relation.is_fixed},
            {item: n for item, n in items.items() if item.relation in program.static and not item.relation.is_input},
        )

    def _by_fact(self, relation: Relation, counts: Any) -> Floats:
        """Returns the count of each row of an input. A fact that was given twice shares its count by weight."""
        facts, totals = self.problem.facts[relation], self._solution.factors
        items = (Item(relation, row) for row in decoded(relation.sorts, facts.columns, self.problem.vocabularies))
        shares = [
            counts[item] * math.exp(log_weight - totals[item]) if counts[item] else 0.0
            for item, log_weight in zip(items, facts.log_weights.tolist(), strict=True)
        ]
        return np.array(shares, float)

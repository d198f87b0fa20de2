"""Sums an array of scores over a label that no rule looks at, before the problem is solved.

With a score for each span and label, the labels would be most of the work. Afterwards, the expected count of each sum
is shared out among its labels, in proportion to their weights.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np

from deductive.engine.inputs.facts import Floats, Grid
from deductive.engine.inputs.problem import Problem
from deductive.engine.jit.cache import EntryPoint, load_kernel
from deductive.engine.jit.exponentials import EXPONENTIALS, LOWEST, SOURCE
from deductive.engine.jit.header import Memory
from deductive.logic.rules import Relation
from deductive.logic.system import Program

# Smaller arrays gain less than loading the kernel costs.
FEWEST_SCORES = 1024


@lru_cache(maxsize=64)
def summed_inputs(program: Program) -> dict[Relation, int]:
    """The inputs whose label can be summed out, each with the index of that field.

    Such an input has positions and one label, and in each rule that label is a variable that occurs nowhere else.
    """
    inputs = (relation for relation in program.relations if relation.is_input and relation.position_fields)
    fields = {relation: relation.label_fields[0] for relation in inputs if len(relation.label_fields) == 1}
    for rule in program.rules:
        parts: list[Any] = [*rule.atoms, *rule.conditions, *rule.definitions]
        names = [name for part in parts for name in part.names]
        for atom in rule.premises:
            if atom.relation in fields and (names.count(atom.labels[0].variable or "") != 1 or atom.definitions):
                del fields[atom.relation]
    return fields


@cache
def _kernel() -> EntryPoint:
    return load_kernel(SOURCE, "run", "exponentials")


class SummedLabels:
    """A problem whose large arrays of scores are summed over their labels, and the means to undo that.

    Attributes:
        whole: the problem as it was given.
        summed: the problem in which each such array has a single label, with the sum of the weights.
    """

    def __init__(self, inputs: Mapping[Relation, int], problem: Problem) -> None:
        self.whole = problem
        self._weights: dict[Relation, tuple[Floats, Floats]] = {}
        facts = dict(problem.facts)
        for relation, field in inputs.items():
            grid = facts.get(relation)
            if (
                isinstance(grid, Grid)
                and grid.shape[field] > 1
                and grid.logs.size >= FEWEST_SCORES
                and _is_moderate(grid)
            ):
                weights, memory = np.empty(grid.shape), Memory(EXPONENTIALS)
                is_single = grid.logs.dtype == np.float32
                memory.set(**{"singles" if is_single else "doubles": grid.logs}, results=weights)
                memory.set(count=weights.size, is_single=is_single)
                _kernel()(memory.header)
                sums = np.expand_dims(weights.swapaxes(field, -1) @ np.ones(grid.shape[field]), -1).swapaxes(field, -1)
                self._weights[relation] = weights, sums
                with np.errstate(divide="ignore"):
                    facts[relation] = Grid(np.log(sums), True)
        self.summed = problem._replace(facts=facts) if self._weights else problem

    def shared_out(self, relation: Relation, counts: Floats) -> Floats:
        """Turn the counts of an input's sums into counts for each label.

        Call it only once for each input: it overwrites the stored weights, and `counts` too.
        """
        if relation not in self._weights:
            return counts
        weights, sums = self._weights.pop(relation)
        weights *= np.divide(counts, sums, out=counts, where=sums > 0)
        return weights


def _is_moderate(grid: Grid) -> bool:
    """Whether the finite log weights are near enough to 0 to be exponentiated and summed without scaling."""
    limit = -LOWEST / 2
    lowest = grid.logs.min()
    return bool(grid.highest < limit and (lowest if lowest > -np.inf else grid.weights.min(initial=0)) > -limit)

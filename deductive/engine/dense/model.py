"""A plan with its fixed inputs in one semiring: all that is shared by the problems that it runs on."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from deductive.engine.cache import EntryPoint, load_kernel
from deductive.engine.dense.axioms import AxiomReader
from deductive.engine.dense.geometry import Geometry
from deductive.engine.dense.merit import Merit
from deductive.engine.dense.source import kernel_source
from deductive.engine.dense.tables import Tables
from deductive.engine.dense.weights import WeightedTables
from deductive.engine.facts import Integers
from deductive.engine.interpreter import interpret
from deductive.engine.kernel.arithmetic import Arithmetic
from deductive.engine.planning.plan import Plan
from deductive.engine.planning.steps import NO_SLOT
from deductive.engine.problem import Problem
from deductive.logic.rules import Relation
from deductive.logic.sorts import Sort
from deductive.semirings import Semiring

MIXED, PIECE = -1, -2


class Model:
    def __init__(self, plan: Plan, inputs: Problem, semiring: Semiring[Any]) -> None:
        self.plan, self.semiring, self._inputs = plan, semiring, inputs
        program = plan.program
        fixed_rules = [k for k, rule in enumerate(program.rules) if rule.head.relation in program.static]
        self.fixed = interpret(program, inputs, semiring, fixed_rules)
        self.tables = Tables(plan, inputs, list(self.fixed.values))
        self.weighted = WeightedTables(self.tables, semiring, self.fixed.values)
        self.axioms = [AxiomReader(axiom, self.tables) for axiom in plan.axioms]
        self._geometry = lru_cache(maxsize=512)(lambda sizes: Geometry(self.tables, dict(sizes)))

    @cached_property
    def merit(self) -> Merit:
        return Merit(self.tables, self._inputs)

    @cached_property
    def plain_rules(self) -> Integers:
        """The rule of each way; PIECE for a temporary; or MIXED, if the premises are not the rule's items in order."""
        steps, rules = self.plan.steps, []
        slots: dict[Relation, list[int]] = {}
        for step, entries in zip(steps, self.tables.entries, strict=True):
            own = slots[step.head.relation] = [
                each
                for slot, atom in step.operands
                for each in (slots[atom.relation] if slot == NO_SLOT else [slot] * atom.relation.is_declared)
            ]
            is_plain = own == sorted(own) and not entries.fixed_items
            rules.append(MIXED if not is_plain else step.rule if step.head.relation.is_declared else PIECE)
        return np.array(rules)[self.weighted.way_steps]

    def geometry(self, sizes: Mapping[Sort, int]) -> Geometry:
        return self._geometry(tuple(sizes.items()))

    def kernel(self, arithmetic: Arithmetic, pruning: bool, entry: str) -> EntryPoint:
        return _kernel(self.plan, arithmetic, pruning, entry)


@lru_cache(maxsize=256)
def _kernel(plan: Plan, arithmetic: Arithmetic, pruning: bool, entry: str) -> EntryPoint:
    purpose = f"{plan.program.name} ({arithmetic.name}{', with pruning' if pruning else ''})"
    return load_kernel(kernel_source(plan, arithmetic, pruning), entry, purpose)

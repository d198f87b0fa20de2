"""A system's steps, and the order in which their items can be proved."""

from collections.abc import Sequence
from functools import lru_cache

from attrs import frozen

from deductive.engine.inputs.facts import Tokens, gathered
from deductive.engine.inputs.problem import Problem
from deductive.engine.plan.schedule import (
    Invariants,
    NoOrder,
    Stage,
    find_invariants,
    find_stages,
    place,
    same_sort_pairs,
)
from deductive.engine.plan.steps import Axiom, Step, lower
from deductive.logic.system import Program


@frozen(eq=False)
class Order:
    """Attributes:
    assumed: what an axiom's positions must satisfy for this order to be right.
    """

    steps: Sequence[Step]
    axioms: Sequence[Axiom]
    assumed: Invariants
    invariants: Invariants
    stages: Sequence[Stage]

    def suits(self, problems: Sequence[Problem]) -> bool:
        """Whether the facts' positions are as assumed."""
        for axiom in self.axioms:
            if assumed := self.assumed.get(axiom.relation):
                relation = axiom.source.relation
                facts = [problem.facts[relation] for problem in problems]
                if all(isinstance(each, Tokens) for each in facts):
                    continue
                columns, _, _ = gathered(facts, weighed=False)
                known = {f"p{k}": columns[:, field] for k, field in enumerate(relation.position_fields)}
                if any((holds.evaluate(known) < 0).any() for holds in assumed):
                    return False
        return True


@lru_cache(maxsize=64)
def find_order(program: Program, fold: bool) -> Order:
    """Raises `NoOrder` if there is none."""
    steps, axioms = lower(program, fold)

    def assuming(assumed: Invariants) -> Order:
        invariants = find_invariants(steps, assumed)
        return Order(steps, axioms, assumed, invariants, find_stages(steps, invariants))

    try:
        return assuming({})
    except NoOrder:
        return assuming(_tokens_run_forward(steps, axioms))


def _tokens_run_forward(steps: Sequence[Step], axioms: Sequence[Axiom]) -> Invariants:
    """Assumes `i < j` of an input such as `word[w, i, j]` that seeds items. Each problem is checked for it."""
    given = {axiom.relation for axiom in axioms}
    operands = [{atom.relation for atom in step.atoms} for step in steps]
    seeds = {relation for own in operands if own <= given for relation in own}
    return {
        axiom.relation: [place(b) - place(a) - 1 for a, b in same_sort_pairs(axiom.relation) if a < b]
        for axiom in axioms
        if axiom.relation in seeds
    }

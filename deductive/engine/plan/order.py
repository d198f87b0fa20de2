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
    """A system's steps and axioms, with the stages in which to prove their items.

    Attributes:
        assumed: what each axiom's positions must satisfy for this order to be right.
        invariants: what the positions of each relation's items then satisfy.
    """

    steps: Sequence[Step]
    axioms: Sequence[Axiom]
    assumed: Invariants
    invariants: Invariants
    stages: Sequence[Stage]

    def suits(self, problems: Sequence[Problem]) -> bool:
        """Whether the positions in these problems' facts satisfy what the order assumes of them."""
        for axiom in self.axioms:
            if assumed := self.assumed.get(axiom.relation):
                relation = axiom.source.relation
                facts = [problem.facts[relation] for problem in problems]
                if all(isinstance(given, Tokens) for given in facts):
                    continue
                columns, _, _ = gathered(facts, weighed=False)
                known = {f"p{k}": columns[:, field] for k, field in enumerate(relation.position_fields)}
                if any((holds.evaluate(known) < 0).any() for holds in assumed):
                    return False
        return True


@lru_cache(maxsize=64)
def find_order(program: Program, fold: bool) -> Order:
    """Finds an order for a program's items, assuming nothing of its inputs if that is possible.

    Raises:
        NoOrder: if there is none, even when each token is assumed to end after it starts.
    """
    steps, axioms = lower(program, fold)

    def assuming(assumed: Invariants) -> Order:
        invariants = find_invariants(steps, assumed)
        return Order(steps, axioms, assumed, invariants, find_stages(steps, invariants))

    try:
        return assuming({})
    except NoOrder:
        return assuming(_tokens_run_forward(steps, axioms))


def _tokens_run_forward(steps: Sequence[Step], axioms: Sequence[Axiom]) -> Invariants:
    """The assumption `i < j`, for each input such as `word[w, i, j]` that proves items without other items.

    `Order.suits` checks it for each problem.
    """
    given = {axiom.relation for axiom in axioms}
    operands = [{atom.relation for atom in step.atoms} for step in steps]
    seeds = {relation for relations in operands if relations <= given for relation in relations}
    return {
        axiom.relation: [place(b) - place(a) - 1 for a, b in same_sort_pairs(axiom.relation) if a < b]
        for axiom in axioms
        if axiom.relation in seeds
    }

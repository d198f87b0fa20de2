"""What makes a rule faulty. Each error shows the rule."""

import math
from collections.abc import Hashable
from typing import NoReturn

from attrs import evolve

from deductive.errors import RuleError
from deductive.logic.linear import Linear
from deductive.logic.rules import Atom, Rule
from deductive.logic.terms import Condition, Constant, Positions, Sort, as_argument


def refuse(fault: str, rule: object) -> NoReturn:
    raise RuleError(f"{fault}, in\n    {rule}")


def checked(rule: Rule) -> Rule:
    """The rule, with the integers in its conditions read as positions where they are compared with one."""
    if rule.head.relation.is_input:
        refuse(f"{rule.head.relation.name} is an input, so no rule can derive it", rule)
    if not 0 < rule.weight < math.inf:
        refuse("a rule's weight must be a finite number above zero", rule)
    sorts = sorts_of((rule.head, *rule.premises), rule)
    rule = evolve(rule, conditions=tuple(_checked_condition(c, sorts, rule) for c in rule.conditions))
    unbound = [name for name in sorts if name not in _bound(rule)]
    if unbound:
        refuse(f"the variable {unbound[0]} is unbound: no premise determines it", rule)
    return rule


def sorts_of(atoms: tuple[Atom, ...], shown: object) -> dict[str, Sort]:
    """The sort of each variable, once the atoms are known to fit their relations."""
    sorts: dict[str, Sort] = {}
    for atom in atoms:
        relation = atom.relation
        if len(atom.arguments) != len(relation.sorts):
            refuse(
                f"wrong arity: {atom} has {len(atom.arguments)} fields, but {relation} has {len(relation.sorts)}", shown
            )
        for argument, sort in zip(atom.arguments, relation.sorts, strict=True):
            if isinstance(argument, Constant):
                if isinstance(sort, Positions):
                    refuse(f"mixed sorts: {argument} in {atom} is no {sort.name}", shown)
                if not isinstance(argument.value, Hashable):
                    refuse(f"the label {argument} in {atom} is not hashable", shown)
            elif not isinstance(sort, Positions) and not argument.variable:
                refuse(f"mixed sorts: `{argument}` in {atom} does arithmetic on a {sort.name}", shown)
            for name in argument.names:
                if sorts.setdefault(name, sort) != sort:
                    refuse(f"mixed sorts: {name} is both a {sorts[name].name} and a {sort.name}", shown)
    return sorts


def _checked_condition(condition: Condition, sorts: dict[str, Sort], rule: Rule) -> Condition:
    for name in condition.names:
        if name not in sorts:
            refuse(f"the variable {name} is unbound: it stands in a condition alone", rule)
    found = {sorts[name] for name in condition.names}
    if not found:
        refuse(f"the condition `{condition}` has no variable", rule)
    right = condition.right
    # Positions of two inputs may be compared, as in a band around the diagonal.
    if all(isinstance(sort, Positions) for sort in found):
        right = as_argument(right.value, found.pop()) if isinstance(right, Constant) else right
        if isinstance(right, Constant):
            refuse(f"mixed sorts: `{condition}` compares a position with {right}", rule)
    elif len(found) > 1:
        refuse(f"mixed sorts: `{condition}` compares {' with '.join(sorted(s.name for s in found))}", rule)
    elif condition.comparison not in ("==", "!=") or not all(
        isinstance(side, Constant) or side.variable for side in (condition.left, right)
    ):
        refuse(f"mixed sorts: `{condition}` treats labels as numbers; they have only == and !=", rule)
    return evolve(condition, right=right)


def position_equations(rule: Rule) -> list[Linear]:
    """The expressions that the rule's `==` conditions on positions make zero."""
    sorts = rule.sorts
    return [
        condition.left - condition.right
        for condition in rule.conditions
        if condition.comparison == "=="
        and isinstance(sorts[condition.names[0]], Positions)
        and isinstance(condition.left, Linear)
        and isinstance(condition.right, Linear)
    ]


def _bound(rule: Rule) -> set[str]:
    known = [argument.names for premise in rule.premises for argument in premise.arguments]
    known += [equation.names for equation in position_equations(rule)]
    bound: set[str] = set()
    while new := {name for names in known if len(left := set(names) - bound) == 1 for name in left}:
        bound |= new
    return bound

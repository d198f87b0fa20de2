"""Checks a rule when it is declared: its arities, its sorts, and that its variables are bound."""

import math
from collections.abc import Hashable
from typing import NoReturn

from attrs import evolve

from deductive.errors import RuleError
from deductive.logic.functions import Constructor
from deductive.logic.linear import Linear
from deductive.logic.rules import Atom, Rule, placed_arguments
from deductive.logic.sorts import Number, Numeric, Sort
from deductive.logic.terms import Condition, Constant, as_argument, definitions_in


def refuse(fault: str, rule: object) -> NoReturn:
    """Raise a `RuleError` that states the fault and shows the rule."""
    raise RuleError(f"{fault}, in\n    {rule}")


def checked(rule: Rule) -> Rule:
    """Return the rule if it is sound, and raise `RuleError` if not.

    In the rule that is returned, integers that a condition compares with a position have become positions.
    """
    if rule.head.relation.is_input:
        refuse(f"{rule.head.relation.name} is an input, so no rule can derive it", rule)
    if not 0 < rule.weight < math.inf:
        refuse("a rule's weight must be a finite number above zero", rule)
    sorts = sorts_of(rule.atoms, rule)
    if len({definition.name for definition in rule.definitions}) < len(rule.definitions):
        refuse("two different functions or constructors are written alike: give each a name of its own", rule)
    rule = evolve(rule, conditions=tuple(_checked_condition(c, sorts, rule) for c in rule.conditions))
    unbound = [name for name in sorts if name not in determined(rule)]
    if unbound:
        refuse(f"the variable {min(unbound, key=len)} is unbound: no premise determines it", rule)
    return rule


def sorts_of(atoms: tuple[Atom, ...], shown: object) -> dict[str, Sort]:
    """Return the sort of each variable, after checking that the atoms fit their relations.

    `shown` is the rule or the declaration that an error shows.
    """
    for atom in atoms:
        relation = atom.relation
        if len(atom.arguments) != len(relation.sorts):
            refuse(
                f"wrong arity: {atom} has {len(atom.arguments)} fields, but {relation} has {len(relation.sorts)}", shown
            )
    sorts: dict[str, Sort] = {}
    definitions = shown.definitions if isinstance(shown, Rule) else definitions_in(atoms)
    for argument, sort, place in placed_arguments(atoms, definitions):
        if isinstance(argument, Constant):
            if isinstance(sort, Numeric):
                refuse(f"mixed sorts: {argument} in {place} is no {sort.name}", shown)
            if not isinstance(argument.value, Hashable):
                refuse(f"the label {argument} in {place} is not hashable", shown)
        elif not isinstance(sort, Numeric) and not argument.variable:
            refuse(f"mixed sorts: `{argument}` in {place} does arithmetic on a {sort.name}", shown)
        for name in argument.names:
            known = sorts.setdefault(name, sort)
            if Number in (known, sort) and isinstance(known, Numeric) and isinstance(sort, Numeric):
                sorts[name] = sort if known == Number else known
            elif known != sort:
                refuse(f"mixed sorts: {name} is both a {known.name} and a {sort.name}", shown)
    return sorts


def _checked_condition(condition: Condition, sorts: dict[str, Sort], rule: Rule) -> Condition:
    for name in condition.names:
        if name not in sorts:
            refuse(f"the variable {name} is unbound: it stands in a condition alone", rule)
    compared = {sorts[name] for name in condition.names}
    if not compared:
        refuse(f"the condition `{condition}` has no variable", rule)
    right = condition.right
    # Positions of two inputs may be compared, as in a band around the diagonal.
    if all(isinstance(sort, Numeric) for sort in compared):
        right = as_argument(right.value, compared.pop()) if isinstance(right, Constant) else right
        if isinstance(right, Constant):
            refuse(f"mixed sorts: `{condition}` compares a position with {right}", rule)
    elif len(compared) > 1:
        refuse(f"mixed sorts: `{condition}` compares {' with '.join(sorted(s.name for s in compared))}", rule)
    elif condition.comparison not in ("==", "!=") or not all(
        isinstance(side, Constant) or side.variable for side in (condition.left, right)
    ):
        refuse(f"mixed sorts: `{condition}` treats labels as numbers; they have only == and !=", rule)
    return evolve(condition, right=right)


def position_equations(rule: Rule) -> list[Linear]:
    """The rule's `==` conditions on integers, each as an expression that must be zero."""
    sorts = rule.sorts
    return [
        condition.left - condition.right
        for condition in rule.conditions
        if condition.comparison == "=="
        and isinstance(sorts[condition.names[0]], Numeric)
        and isinstance(condition.left, Linear)
        and isinstance(condition.right, Linear)
    ]


def determined(rule: Rule) -> set[str]:
    """The variables whose values follow from the rule's premises.

    A variable follows if it is the only unknown in a premise's field or in an equation, if it is a part of a known
    nested term, or if it stands for a term or a call whose arguments are known.
    """
    sums = [argument.names for premise in rule.premises for argument in premise.arguments]
    sums += [equation.names for equation in position_equations(rule)]
    bound: set[str] = set()
    while True:
        new = {name for names in sums if len(left := set(names) - bound) == 1 for name in left}
        for definition in rule.definitions:
            if definition.name in bound and isinstance(definition.maker, Constructor):
                new |= {n for a in definition.arguments if len(left := set(a.names) - bound) == 1 for n in left}
            elif definition.name not in bound and set(definition.names) <= bound:
                new.add(definition.name)
        if not new:
            return bound
        bound |= new

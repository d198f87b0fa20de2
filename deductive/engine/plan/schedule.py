"""Finds an order in which every item comes after its premises.

Each item type gets a *level*, a sum of its positions with signs: a span's width, a state's time, an
alignment's anti-diagonal. Expressions here call a relation's positions p0, p1, ….
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import permutations, product

from attrs import frozen

from deductive._util.graphs import components
from deductive.engine.plan.inequalities import implies
from deductive.engine.plan.steps import Step
from deductive.logic.linear import Linear
from deductive.logic.rules import Atom, Relation

# For each relation, expressions over its positions that are at least zero for all its items.
Invariants = Mapping[Relation, Sequence[Linear]]
# Item types that rules turn into each other within a cell. They are stored together.
Family = tuple[Relation, ...]
# The search for levels gives up after this many guesses. In practice, a system that needs more has no order.
MOST_GUESSES = 20_000


class NoOrder(Exception):
    """A system's items cannot be visited level by level. The message says which items, or why."""


@frozen
class Stage:
    """Item types that depend on each other, in the order that they take within a level."""

    families: tuple[Family, ...]
    # Each family's level. Empty if no item needs one of this stage from another cell, so that any order will do.
    levels: Mapping[Family, Linear]


def place(number: int) -> Linear:
    """The variable that stands for a relation's position of this number."""
    return Linear.of(f"p{number}")


def at(atom: Atom, expression: Linear) -> Linear:
    """Substitutes an atom's positions for p0, p1, … in an expression over its relation's positions."""
    return expression.substitute({f"p{k}": position for k, position in enumerate(atom.positions)})


def same_sort_pairs(relation: Relation) -> list[tuple[int, int]]:
    """The numbers of each two positions that have the same sort, in both orders."""
    sorts = relation.position_sorts
    return [(a, b) for a, b in permutations(range(len(sorts)), 2) if sorts[a] == sorts[b]]


def known_in(step: Step, invariants: Invariants) -> list[Linear]:
    """The constraints that a step's position variables satisfy whenever it applies."""
    known = [*step.constraints, *step.equations, *(-equation for equation in step.equations)]
    known += map(Linear.of, step.position_sorts)
    return known + [at(atom, holds) for atom in step.needed for holds in invariants.get(atom.relation, ())]


def _claims(relation: Relation) -> list[Linear]:
    """Candidate invariants: that one position is at or after another, or after it; that not all spans are empty."""
    pairs = same_sort_pairs(relation)
    widths = [place(b) - place(a) for a, b in pairs if a % 2 == 0 and b == a + 1]
    claims = [place(b) - place(a) - gap for a, b in pairs for gap in (0, 1)]
    if len(widths) > 1:
        claims.append(sum(widths, Linear()) - 1)
    return claims


def find_invariants(steps: Sequence[Step], assumed: Invariants) -> dict[Relation, Sequence[Linear]]:
    """Finds how each item type's positions are ordered, by dropping candidates until every step preserves the rest."""
    invariants: dict[Relation, Sequence[Linear]] = {
        relation: _claims(relation) for relation in (step.head.relation for step in steps)
    } | dict(assumed)
    changed = True
    while changed:
        changed = False
        for step in steps:
            known, claims = known_in(step, invariants), invariants[step.head.relation]
            proved = [claim for claim in claims if implies(known, at(step.head, claim))]
            changed |= len(proved) < len(claims)
            invariants[step.head.relation] = proved
    return invariants


def find_stages(steps: Sequence[Step], invariants: Invariants) -> list[Stage]:
    """Groups the item types into stages, each after those that it needs. Raises `NoOrder` if one has no levels."""

    def graph(chosen: Sequence[Step]) -> dict[Relation, list[Relation]]:
        needs: dict[Relation, list[Relation]] = {step.head.relation: [] for step in steps}
        for step in chosen:
            needs[step.head.relation] += [atom.relation for atom in step.needed]
        return needs

    families = [tuple(members) for members in components(graph([step for step in steps if step.cyclic]))]
    stages = []
    for members in components(graph(steps)):
        family_of = {relation: family for family in families if family[0] in members for relation in family}
        uses = [
            (step, atom)
            for step in steps
            if step.head.relation in family_of and not step.cyclic
            for atom in step.atoms
            if atom.relation in family_of
        ]
        stages.append(_schedule(family_of, uses, invariants) if uses else Stage((family_of[members[0]],), {}))
    return stages


def _schedule(family_of: dict[Relation, Family], uses: list[tuple[Step, Atom]], invariants: Invariants) -> Stage:
    """Searches for a level for each family of a stage. `uses` has each operand that is an item of the stage."""
    families = list(dict.fromkeys(family_of.values()))
    known = [known_in(step, invariants) for step, _ in uses]
    guesses = iter(range(MOST_GUESSES))

    @cache
    def least_rise(use: int, head_level: Linear, operand_level: Linear) -> int:
        """1 if the head is sure to be above the operand's level, 0 if it is sure not to be below, and otherwise -1."""
        step, operand = uses[use]
        rise = at(step.head, head_level) - at(operand, operand_level)
        return next((least for least in (1, 0) if implies(known[use], rise - least)), -1)

    def order_within_level(levels: dict[Family, Linear]) -> list[Family] | None:
        """Orders the families that have levels so far, or gives None if some item would come before its premise."""
        needs: dict[Family, list[Family]] = {family: [] for family in levels}
        for use, (step, operand) in enumerate(uses):
            head, source = family_of[step.head.relation], family_of[operand.relation]
            if head in levels and source in levels:
                rise = least_rise(use, levels[head], levels[source])
                if rise < 0 or (rise == 0 and head == source):
                    return None
                if rise == 0:
                    needs[head].append(source)
        order = components(needs)
        return [family for family, *_ in order] if len(order) == len(levels) else None

    def search(levels: dict[Family, Linear]) -> Iterator[Stage]:
        order = order_within_level(levels)
        if order is None or next(guesses, None) is None:
            return
        if len(levels) == len(families):
            yield Stage(tuple(order), levels)
            return
        family = families[len(levels)]
        for level in candidate_levels(family[0]):
            yield from search(levels | {family: level})

    stage = next(search({}), None)
    if stage is None:
        names = ", ".join(relation.name for relation in family_of if relation.is_declared)
        raise NoOrder(f"no sum of positions puts each item of {names} after its premises")
    return stage


def candidate_levels(relation: Relation) -> list[Linear]:
    """Every signed sum of a relation's positions, the most promising first.

    Widths come first: they do not change when an item is shifted, so shifted items can share vector instructions.
    """
    sorts = relation.position_sorts

    def preference(signs: tuple[int, ...]) -> tuple[bool, bool, int]:
        shifts = any(sum(sign for sign, s in zip(signs, sorts, strict=True) if s == sort) for sort in sorts)
        return not any(signs), shifts, -sum(map(abs, signs))

    ranked = sorted((signs[::-1] for signs in product((1, -1, 0), repeat=len(sorts))), key=preference)
    return [sum((place(k) * sign for k, sign in enumerate(signs)), Linear()) for signs in ranked]

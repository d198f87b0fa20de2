"""Reasoning about integer inequalities `expression >= 0`, by Fourier-Motzkin elimination."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import gcd

from deductive.logic.linear import Linear

# The constraint `-1 >= 0`, which stands for any contradiction.
NEVER = Linear((), -1)


def tightened(constraints: Iterable[Linear]) -> list[Linear]:
    """Simplifies constraints without changing their integer solutions.

    Each is put in lowest terms. Of those that differ only in their constant, the strictest is kept. Constants are
    dropped if they hold; if one does not, the result is `[NEVER]`.
    """
    least: dict[tuple[tuple[str, int], ...], int] = {}
    for constraint in constraints:
        terms, constant = constraint.terms, constraint.constant
        if not terms:
            if constant < 0:
                return [NEVER]
            continue
        if (divisor := gcd(*(coefficient for _, coefficient in terms))) > 1:
            terms, constant = tuple((name, k // divisor) for name, k in terms), constant // divisor
        least[terms] = min(constant, least.get(terms, constant))
    return [Linear(terms, constant) for terms, constant in least.items()]


def project_out(constraints: Sequence[Linear], name: str) -> list[Linear]:
    """Eliminates a variable, by combining each of its lower bounds with each of its upper bounds."""
    signed = [(constraint.coefficient(name), constraint) for constraint in constraints]
    combined = [low * -b + high * a for a, low in signed if a > 0 for b, high in signed if b < 0]
    return tightened([constraint for k, constraint in signed if not k] + combined)


def implies(constraints: Iterable[Linear], conclusion: Linear) -> bool:
    """Whether the conclusion follows from the constraints. It may miss one that follows only for integers."""
    return _contradictory(frozenset([*constraints, -conclusion - 1]))


@lru_cache(maxsize=1 << 14)
def _contradictory(constraints: frozenset[Linear]) -> bool:
    """Whether eliminating every variable ends in a contradiction. The one with fewest pairs of bounds goes first."""
    rest = tightened(constraints)
    while rest and rest != [NEVER]:
        signs: dict[str, list[int]] = {}
        for constraint in rest:
            for name, coefficient in constraint.terms:
                signs.setdefault(name, [0, 0])[coefficient > 0] += 1
        rest = project_out(rest, min(signs, key=lambda name: (signs[name][0] * signs[name][1], name)))
    return bool(rest)


def solve_for(equations: Iterable[Linear], unknowns: Sequence[str]) -> tuple[dict[str, Linear], list[Linear]]:
    """Solves equations `expression = 0` for those unknowns that have a coefficient of 1 or -1.

    Returns the solved unknowns' values, and each remaining equation as a pair of inequalities.
    """
    solved: dict[str, Linear] = {}
    left: list[Linear] = []
    for written in equations:
        equation = written.substitute(solved)
        name = next((name for name in unknowns if abs(equation.coefficient(name)) == 1), None)
        if name is None:
            left += [equation, -equation]
        else:
            value = {name: equation.without(name) * -equation.coefficient(name)}
            solved = {other: known.substitute(value) for other, known in solved.items()} | value
    return solved, [constraint.substitute(solved) for constraint in left]

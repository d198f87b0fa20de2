"""Reasoning about integer inequalities `expression >= 0`, by Fourier-Motzkin elimination."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import gcd

from deductive.logic.linear import Linear

NEVER = Linear((), -1)


def tightened(constraints: Iterable[Linear]) -> list[Linear]:
    """The same constraints in lowest terms, each direction once, without those that always hold."""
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
    """What the constraints say about the other variables."""
    signed = [(constraint.coefficient(name), constraint) for constraint in constraints]
    combined = [low * -b + high * a for a, low in signed if a > 0 for b, high in signed if b < 0]
    return tightened([constraint for k, constraint in signed if not k] + combined)


def implies(constraints: Iterable[Linear], conclusion: Linear) -> bool:
    """Whether the conclusion is proved. False may also mean that only integers make it true."""
    return _contradictory(frozenset([*constraints, -conclusion - 1]))


@lru_cache(maxsize=1 << 14)
def _contradictory(constraints: frozenset[Linear]) -> bool:
    rest = tightened(constraints)
    while rest and rest != [NEVER]:
        signs: dict[str, list[int]] = {}
        for constraint in rest:
            for name, coefficient in constraint.terms:
                signs.setdefault(name, [0, 0])[coefficient > 0] += 1
        rest = project_out(rest, min(signs, key=lambda name: (signs[name][0] * signs[name][1], name)))
    return bool(rest)


def solve_for(equations: Iterable[Linear], unknowns: Sequence[str]) -> tuple[dict[str, Linear], list[Linear]]:
    """The unknowns that the equations `expression = 0` determine, and the rest as inequalities."""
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

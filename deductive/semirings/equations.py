"""Least solutions of systems of equations in a semiring, which give the items on a cycle their values.

A system maps each unknown to a list of terms, and a term is a list of factors. The unknown is the sum of its terms, and
a term is the product of its factors. So an unknown is an item, and a term one of its hyperedges.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from heapq import heapify, heappop, heappush
from numbers import Rational

from deductive._util.graphs import Node, components, is_cycle
from deductive.errors import DivergenceError
from deductive.semirings.semiring import Semiring, Value, equal

# At a double root Newton's method gains one bit a round.
NEWTON_ROUNDS = 200
# Fractions double in length in each round, and the solution is seldom a fraction, so they get fewer rounds.
EXACT_NEWTON_ROUNDS = 12
# For fixed-point iteration, where Newton's method cannot be used.
PLAIN_ROUNDS = 1000
# An exact number longer than this counts as diverged: if it is squared in each round, rounds soon take hours.
MOST_BITS = 1 << 18


def closure(matrix: Mapping[Node, Mapping[Node, Value]], semiring: Semiring[Value]) -> list[tuple[Node, Node, Value]]:
    """Return a list of updates that turn a vector `b`, in place, into the least solution of `x = matrix x + b`.

    `(target, source, w)` means `x[target] += w x[source]`, or `x[target] *= w` where the two are the same.
    This is Gaussian elimination, so it stays as sparse as the cycles allow; a transitive closure does not.
    """
    updates: list[tuple[Node, Node, Value]] = []
    for members in components(matrix):
        inner = set(members)
        for target in members:
            updates += [(target, source, w) for source, w in matrix[target].items() if source not in inner]
        if is_cycle(members, matrix):
            rows = {target: {s: w for s, w in matrix[target].items() if s in inner} for target in members}
            updates += _eliminate(rows, semiring)
    return updates


def _eliminate(rows: dict[Node, dict[Node, Value]], semiring: Semiring[Value]) -> list[tuple[Node, Node, Value]]:
    """Return `closure`'s updates for one strongly connected component, using up `rows`.

    Pivots are taken roughly in order of the fewest new entries that they make. The updates are the forward elimination,
    and then the back substitution.
    """
    assert semiring.star is not None
    plus, times = semiring.plus, semiring.times
    members = list(rows)
    if semiring.idempotent and all(equal(weight, semiring.one) for row in rows.values() for weight in row.values()):
        # With all weights one, each member gets the sum of all. Elimination would take cubic time on a dense cycle.
        hub, *others = members
        return [(hub, other, semiring.one) for other in others] + [(other, hub, semiring.one) for other in others]
    readers: dict[Node, dict[Node, None]] = {node: {} for node in members}
    for target, row in rows.items():
        for source in row:
            readers[source][target] = None
    forward: list[tuple[Node, Node, Value]] = []
    backward: list[tuple[Node, Node, Value]] = []
    queue = [(0, number) for number in range(len(members))]
    heapify(queue)
    while queue:
        known_fill, number = heappop(queue)
        pivot = members[number]
        if (fill := len(rows[pivot]) * len(readers[pivot])) > known_fill:
            heappush(queue, (fill, number))
            continue
        row = rows[pivot]
        if pivot in row:
            del readers[pivot][pivot]
            star = semiring.star(row.pop(pivot))
            if semiring.diverged(star):
                raise DivergenceError(members, semiring.name)
            if not equal(star, semiring.one):
                forward.append((pivot, pivot, star))
                row = {source: times(star, weight) for source, weight in row.items()}
        for source, weight in row.items():
            del readers[source][pivot]
            backward.append((pivot, source, weight))
        for target in readers[pivot]:
            through = rows[target].pop(pivot)
            forward.append((target, pivot, through))
            for source, weight in row.items():
                rows[target][source] = plus(rows[target].get(source, semiring.zero), times(through, weight))
                readers[source][target] = None
    return forward + backward[::-1]


def solve(
    equations: Mapping[Node, Sequence[Sequence[Node]]], known: Mapping[Node, Value], semiring: Semiring[Value]
) -> dict[Node, Value]:
    """Return the least solution of the equations, together with the `known` values of their other factors.

    Raises:
        DivergenceError: if the unknowns on a cycle have no finite solution, or none is reached.
    """
    values = dict(known)
    needs = {unknown: [factor for term in terms for factor in term] for unknown, terms in equations.items()}
    for members in components(needs):
        values.update(dict.fromkeys(members, semiring.zero))
        if len(members) == 1 and members[0] not in needs[members[0]]:
            values[members[0]] = _evaluate(equations[members[0]], values, semiring)
        elif semiring.commutative and semiring.star is not None:
            _newton({unknown: equations[unknown] for unknown in members}, values, semiring)
        else:
            _iterate({unknown: equations[unknown] for unknown in members}, values, semiring)
    return values


def product(factors: Iterable[Value], semiring: Semiring[Value]) -> Value:
    return reduce(semiring.times, factors, semiring.one)


def _evaluate(terms: Sequence[Sequence[Node]], values: Mapping[Node, Value], semiring: Semiring[Value]) -> Value:
    products = (product((values[factor] for factor in term), semiring) for term in terms)
    return reduce(semiring.plus, products, semiring.zero)


def _iterate(
    equations: Mapping[Node, Sequence[Sequence[Node]]], values: dict[Node, Value], semiring: Semiring[Value]
) -> None:
    """Update `values` by evaluating the equations over and over, until they no longer change."""
    for _ in range(PLAIN_ROUNDS + len(equations)):
        before = {unknown: values[unknown] for unknown in equations}
        for unknown, terms in equations.items():
            values[unknown] = _evaluate(terms, values, semiring)
        if any(semiring.diverged(values[unknown]) or _is_huge(values[unknown]) for unknown in equations):
            break
        if all(semiring.close(values[unknown], before[unknown]) for unknown in equations):
            return
    raise DivergenceError(list(equations), semiring.name, ", or has a sum that only a star could give")


def _is_huge(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_huge, value))
    return (
        isinstance(value, Rational) and max(abs(int(value.numerator)), int(value.denominator)).bit_length() > MOST_BITS
    )


def _newton(
    equations: Mapping[Node, Sequence[Sequence[Node]]], values: dict[Node, Value], semiring: Semiring[Value]
) -> None:
    """Update `values` by Newton's method, which needs a commutative semiring with a star.

    Each round solves a linear system for a step. A semiring cannot subtract to find the residual, so that is computed
    directly: it is the part of the equations that is of degree two or more in the step.
    """
    plus, times, zero = semiring.plus, semiring.times, semiring.zero
    step = {unknown: _evaluate(terms, values, semiring) for unknown, terms in equations.items()}
    is_exact = not semiring.idempotent and not isinstance(semiring.one, float | int)
    for _ in range(EXACT_NEWTON_ROUNDS if is_exact else NEWTON_ROUNDS + len(equations)):
        for target, source, weight in closure(_jacobian(equations, values, semiring), semiring):
            added = times(weight, step[source])
            step[target] = added if target == source else plus(step[target], added)
        residual = dict.fromkeys(equations, zero)
        for unknown, terms in equations.items():
            for term in terms:
                constant, linear, higher = semiring.one, zero, zero
                for factor in term:
                    old, change = values[factor], step.get(factor, zero)
                    higher = plus(times(higher, plus(old, change)), times(linear, change))
                    linear = plus(times(linear, old), times(constant, change))
                    constant = times(constant, old)
                residual[unknown] = plus(residual[unknown], higher)
        values.update({unknown: plus(values[unknown], step[unknown]) for unknown in equations})
        if all(semiring.close(plus(values[u], residual[u]), values[u]) for u in equations):
            return
        step = residual
    raise DivergenceError(list(equations), semiring.name)


def _jacobian(
    equations: Mapping[Node, Sequence[Sequence[Node]]], values: Mapping[Node, Value], semiring: Semiring[Value]
) -> dict[Node, dict[Node, Value]]:
    """The derivative of each equation by each unknown, at `values`. Zeros are left out."""
    matrix: dict[Node, dict[Node, Value]] = defaultdict(dict)
    for unknown, terms in equations.items():
        for term in terms:
            for place, factor in enumerate(term):
                if factor in equations:
                    slope = product((values[f] for k, f in enumerate(term) if k != place), semiring)
                    if not semiring.is_zero(slope):
                        row = matrix[unknown]
                        row[factor] = semiring.plus(row.get(factor, semiring.zero), slope)
    return dict(matrix)


def best_terms(
    equations: Mapping[Node, Sequence[Sequence[Node]]], values: Mapping[Node, Value], semiring: Semiring[Value]
) -> dict[Node, int]:
    """For each unknown, the index of a term that attains its value, in a selective semiring.

    A term is chosen only after terms for all the unknowns in it, so the choices never go round a cycle of weight one.
    """
    waiting: dict[Node | None, list[tuple[Node, int, list[Node]]]] = {}
    for unknown, terms in equations.items():
        for number, term in enumerate(terms):
            if semiring.close(product((values[factor] for factor in term), semiring), values[unknown]):
                needs = [factor for factor in term if factor in equations]
                for factor in needs or (None,):
                    waiting.setdefault(factor, []).append((unknown, number, needs))
    best: dict[Node, int] = {}
    proved: list[Node | None] = [None]
    for premise in proved:
        for unknown, number, needs in waiting.get(premise, ()):
            if unknown not in best and all(factor in best for factor in needs):
                best[unknown] = number
                proved.append(unknown)
    return best

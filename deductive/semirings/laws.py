"""A test of the laws that the engine relies on, and of the properties that a semiring declares."""

from collections.abc import Iterable, Iterator
from itertools import product

from deductive.semirings.semiring import Semiring, Value


def broken_laws(semiring: Semiring[Value], samples: Iterable[Value]) -> list[str]:
    """Each law that fails on some of the sample values, with the first counterexample."""
    broken: dict[str, str] = {}
    for a, b, c in product([*samples, semiring.zero, semiring.one], repeat=3):
        for law, left, right in _laws(semiring, a, b, c):
            if not semiring.close(left, right):
                broken.setdefault(law, f"{law} fails for a = {a!r}, b = {b!r}, c = {c!r}")
    return list(broken.values())


def _laws(semiring: Semiring[Value], a: Value, b: Value, c: Value) -> Iterator[tuple[str, Value, Value]]:
    plus, times, zero, one = semiring.plus, semiring.times, semiring.zero, semiring.one
    yield "(a + b) + c = a + (b + c)", plus(plus(a, b), c), plus(a, plus(b, c))
    yield "a + b = b + a", plus(a, b), plus(b, a)
    yield "a + 0 = a", plus(a, zero), a
    yield "(a × b) × c = a × (b × c)", times(times(a, b), c), times(a, times(b, c))
    yield "a × 1 = a", times(a, one), a
    yield "1 × a = a", times(one, a), a
    yield "a × 0 = 0", times(a, zero), zero
    yield "0 × a = 0", times(zero, a), zero
    yield "a × (b + c) = a × b + a × c", times(a, plus(b, c)), plus(times(a, b), times(a, c))
    yield "(a + b) × c = a × c + b × c", times(plus(a, b), c), plus(times(a, c), times(b, c))
    if semiring.star is not None:
        yield "star(a) = 1 + a × star(a)", semiring.star(a), plus(one, times(a, semiring.star(a)))
    if semiring.commutative:
        yield "commutative: a × b = b × a", times(a, b), times(b, a)
    if semiring.idempotent:
        yield "idempotent: a + a = a", plus(a, a), a
    if semiring.selective:
        yield "selective: a + b is a or b", plus(a, b), a if semiring.close(plus(a, b), a) else b

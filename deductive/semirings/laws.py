"""A test of the laws that the engine relies on, and of the properties that a semiring declares."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import product

from deductive.semirings.semiring import Semiring, Value


def broken_laws(semiring: Semiring[Value], samples: Iterable[Value]) -> list[str]:
    """Test the semiring laws, and the properties that a semiring declares, on all triples of some values.

    Args:
        semiring: the semiring to test.
        samples: values of the semiring. Its zero and one are added to them.

    Returns:
        A message for each law that fails, with the first counterexample. The list is empty if all hold.
    """
    broken: dict[str, str] = {}
    for a, b, c in product([*samples, semiring.zero, semiring.one], repeat=3):
        for law, left, right in _laws(semiring, a, b, c):
            if not semiring.close(left, right) and not _differ_by_rounding(left, right):
                shown = (
                    f"{name} = {value!r}"
                    for name, value in zip("abc", (a, b, c), strict=True)
                    if re.search(rf"\b{name}\b", law)
                )
                broken.setdefault(law, f"{law} fails for {', '.join(shown)}")
    return list(broken.values())


def _differ_by_rounding(a: object, b: object) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return all(x == y or _differ_by_rounding(x, y) for x, y in zip(a, b, strict=True))
    return isinstance(a, float) and isinstance(b, float) and math.isclose(a, b, rel_tol=1e-12, abs_tol=1e-14)


def _laws(semiring: Semiring[Value], a: Value, b: Value, c: Value) -> Iterator[tuple[str, Value, Value]]:
    """Yield each law, with the values of its two sides."""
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
    if semiring.star is not None and not semiring.diverged(semiring.star(a)):
        yield "star(a) = 1 + a × star(a)", semiring.star(a), plus(one, times(a, semiring.star(a)))
    if semiring.commutative:
        yield "commutative: a × b = b × a", times(a, b), times(b, a)
    if semiring.idempotent:
        yield "idempotent: a + a = a", plus(a, a), a
    if semiring.selective:
        yield "selective: a + b is a or b", plus(a, b), a if semiring.close(plus(a, b), a) else b

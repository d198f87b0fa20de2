"""Exact counts from a kernel that has only float64."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import count

from deductive.engine.backend.encodings import LOG_2, Encoding, LogCounts, Residues

EXACT_FLOATS = 2**53
# A product of two remainders must be an exact float64.
LARGEST_MODULUS = (1 << 26) - 1


def exact_counts(rough: Sequence[float], measure: Callable[[Encoding], Sequence[float]]) -> list[float]:
    """`rough` has the counts as floats. Large ones are put together from the remainders that `measure` finds."""
    counts = rough
    if large := [value for value in rough if value >= EXACT_FLOATS]:
        largest = math.log(max(large)) if max(large) < math.inf else max(measure(LogCounts()))
        known, counts = 1, [0] * len(rough)
        for modulus in _coprime_moduli():
            inverse, remainders = pow(known, -1, modulus), measure(Residues(modulus=modulus))
            counts = [
                n + known * ((int(rest) - n) * inverse % modulus) for n, rest in zip(counts, remainders, strict=True)
            ]
            known *= modulus
            if known.bit_length() > largest / LOG_2 + 2:
                break
    return [math.inf if math.isnan(value) else int(n) for value, n in zip(rough, counts, strict=True)]


def _coprime_moduli() -> Iterator[int]:
    used = 1
    for modulus in count(LARGEST_MODULUS, -2):
        if math.gcd(modulus, used) == 1:
            used *= modulus
            yield modulus

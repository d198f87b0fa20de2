"""Counts proofs exactly with a kernel that has only float64, by the Chinese remainder theorem."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import count

from deductive.engine.backend.encodings import LOG_2, Encoding, LogCounts, Residues

EXACT_FLOATS = 2**53
# A product of two remainders must be an exact float64.
LARGEST_MODULUS = (1 << 26) - 1


def exact_counts(rough: Sequence[float], measure: Callable[[Encoding], Sequence[float]]) -> list[float]:
    """Turns counts that a kernel found as floats into exact integers.

    If any count is too large for a float to hold exactly, all are found again modulo several numbers, until the product
    of the moduli exceeds the largest count.

    Args:
        rough: the counts in the `Counts` encoding.
        measure: runs the kernel again in another encoding, and returns the same items' values.

    Returns:
        An int for each count, or `math.inf` where there are infinitely many proofs.
    """
    counts = rough
    if large := [value for value in rough if value >= EXACT_FLOATS]:
        largest_log = math.log(max(large)) if max(large) < math.inf else max(measure(LogCounts()))
        moduli_product, counts = 1, [0] * len(rough)
        for modulus in _coprime_moduli():
            inverse, remainders = pow(moduli_product, -1, modulus), measure(Residues(modulus=modulus))
            counts = [
                n + moduli_product * ((int(remainder) - n) * inverse % modulus)
                for n, remainder in zip(counts, remainders, strict=True)
            ]
            moduli_product *= modulus
            if moduli_product.bit_length() > largest_log / LOG_2 + 2:
                break
    return [math.inf if math.isnan(value) else int(n) for value, n in zip(rough, counts, strict=True)]


def _coprime_moduli() -> Iterator[int]:
    used = 1
    for modulus in count(LARGEST_MODULUS, -2):
        if math.gcd(modulus, used) == 1:
            used *= modulus
            yield modulus

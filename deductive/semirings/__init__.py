"""What is computed about an item's proofs: the best, the sum, the number, or whether there is one."""

from deductive.semirings.builtin import (
    BOOLEAN,
    COUNT,
    INSIDE,
    SEMIRINGS,
    VITERBI,
    as_semiring,
    is_builtin,
    is_log_probability,
    shows_best_proof,
    takes_numbers,
)
from deductive.semirings.expectations import ENTROPY, expectation
from deductive.semirings.laws import broken_laws
from deductive.semirings.semiring import Semiring

__all__ = [
    "BOOLEAN",
    "COUNT",
    "ENTROPY",
    "INSIDE",
    "SEMIRINGS",
    "VITERBI",
    "Semiring",
    "as_semiring",
    "broken_laws",
    "expectation",
    "is_builtin",
    "is_log_probability",
    "shows_best_proof",
    "takes_numbers",
]

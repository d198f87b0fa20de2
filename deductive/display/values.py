"""A semiring's values as text and as JSON."""

import math
from typing import Any

from deductive.semirings import BOOLEAN, COUNT, ENTROPY, Semiring, is_log_probability, takes_numbers


def as_json(value: Any, semiring: Semiring[Any], bits: bool = False) -> Any:
    if semiring is ENTROPY:
        return None if value[0] == -math.inf else value[1] / (math.log(2) if bits else 1)
    if is_log_probability(semiring):
        return None if value == -math.inf else (-value / math.log(2) if bits else value) + 0.0
    return "infinite" if semiring is COUNT and value == math.inf else _plain(value)


def _plain(value: Any) -> Any:
    """A user's value in JSON's types. Whatever has none is its text."""
    if isinstance(value, tuple | list):
        return [*map(_plain, value)]
    return value if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)) else str(value)


def as_text(value: Any, semiring: Semiring[Any], bits: bool = False, decimals: int = 4) -> str:
    if not takes_numbers(semiring):
        return _own_text(value, decimals)
    value = as_json(value, semiring, bits)
    if is_log_probability(semiring) or semiring is ENTROPY:
        return "no parse!" if value is None else f"{value:z.{decimals}f}"
    return str(value).lower() if semiring is BOOLEAN else str(value)


def _own_text(value: Any, decimals: int) -> str:
    """Significant digits, as a user's value may be a tiny probability. It stays on one line."""
    if type(value) is tuple:
        return f"({', '.join(_own_text(part, decimals) for part in value)})"
    return f"{value:z.{decimals + 2}g}" if isinstance(value, float) else " ".join(str(value).splitlines())

"""Writes a semiring's values as text and in JSON's types."""

import math
from typing import Any

from deductive.semirings import BOOLEAN, COUNT, ENTROPY, Semiring, is_log_probability, takes_numbers


def as_json(value: Any, semiring: Semiring[Any], bits: bool = False) -> Any:
    """Convert a value to JSON's types. For a log probability or an entropy, None means that there is no parse.

    With `bits`, a log probability becomes -log2 of the probability, and an entropy is in bits instead of nats.
    """
    if semiring is ENTROPY:
        log_probability, entropy = value[0], value[1]
        if log_probability == -math.inf:
            return None
        return entropy / (math.log(2) if bits else 1)
    if is_log_probability(semiring):
        if value == -math.inf:
            return None
        return (-value / math.log(2) if bits else value) + 0.0  # adding zero turns -0.0 into 0.0
    return "infinite" if semiring is COUNT and value == math.inf else _plain(value)


def _plain(value: Any) -> Any:
    """Convert a value of any semiring to JSON's types. A value that has no such type becomes its text."""
    if isinstance(value, tuple | list):
        return [*map(_plain, value)]
    return value if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)) else str(value)


def as_text(value: Any, semiring: Semiring[Any], bits: bool = False, decimals: int = 4) -> str:
    """Write a value as the commands print it. `bits` is as for `as_json`."""
    if not takes_numbers(semiring):
        return _user_value_text(value, decimals)
    value = as_json(value, semiring, bits)
    if is_log_probability(semiring) or semiring is ENTROPY:
        return "no parse!" if value is None else f"{value:z.{decimals}f}"
    return str(value).lower() if semiring is BOOLEAN else str(value)


def _user_value_text(value: Any, decimals: int) -> str:
    """Write a value of a user's semiring on one line. A float may be tiny, so it gets significant digits."""
    if type(value) is tuple:
        return f"({', '.join(_user_value_text(part, decimals) for part in value)})"
    return f"{value:z.{decimals + 2}g}" if isinstance(value, float) else " ".join(str(value).splitlines())

"""A semiring's values as text and as JSON."""

import math
from typing import Any

from deductive.semirings import BOOLEAN, COUNT, Semiring, is_log_probability


def as_json(value: Any, semiring: Semiring[Any], bits: bool = False) -> Any:
    if is_log_probability(semiring):
        return None if value == -math.inf else (-value / math.log(2) if bits else value) + 0.0
    return "infinite" if semiring is COUNT and value == math.inf else value


def as_text(value: Any, semiring: Semiring[Any], bits: bool = False, decimals: int = 4) -> str:
    value = as_json(value, semiring, bits)
    if is_log_probability(semiring):
        return "no parse!" if value is None else f"{value:z.{decimals}f}"
    return str(value).lower() if semiring is BOOLEAN else str(value)

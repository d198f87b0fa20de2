"""Stated limits, which the command line shows without importing the engine."""

from deductive.errors import LimitError

DEFAULT_MAX_LENGTH = 500
DEFAULT_MAX_ITEMS = 20_000_000
# The interpreter would take minutes, and gigabytes, to reach that with rules that have no end.
INTERPRETED_MAX_ITEMS = 500_000
# Beyond this, a kernel's arithmetic on a number could wrap around.
LARGEST_NUMBER = 1 << 56
# How many problems are read ahead, to find those of one size.
WINDOW = 2048


def too_many_items(kind: str, limit: int) -> LimitError:
    return LimitError(
        f"more than {limit:,} items were derived, the last with the name {kind}; if the rules derive them without end, "
        "bound them with a side condition, and if not, raise max_items (--max-items)"
    )


def too_large_a_number(kind: str) -> LimitError:
    return LimitError(f"a number in {kind} is beyond ±2^56; if the rules count without end, add a side condition")

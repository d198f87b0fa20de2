"""Pieces of messages: counts, lists of names, and users' text made safe to print."""

import re
from collections.abc import Sequence

MOST_NAMED = 8

# What would steer a terminal, end a line, reorder its neighbours, or be illegal in XML.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """Return the text with its control characters escaped as in Python, so that it is safe in a terminal or XML."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 tree" or "2,000 trees"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def some(names: Sequence[str], last: str = " or ") -> str:
    """Join names as in "a, b or c". A list of more than MOST_NAMED ends in "N others"."""
    shown = [*names[: MOST_NAMED - 1], f"{len(names) - MOST_NAMED + 1} others"] if len(names) > MOST_NAMED else names
    return last.join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))

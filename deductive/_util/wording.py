"""Pieces of messages: counts, lists, and users' text in a form that can do nothing but be read."""

import re
from collections.abc import Sequence

MOST_NAMED = 8

# What would steer a terminal, end a line, reorder its neighbours, or be illegal in XML.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """Control characters are spelled as in Python."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(names: Sequence[str], last: str = " or ") -> str:
    shown = [*names[: MOST_NAMED - 1], f"{len(names) - MOST_NAMED + 1} others"] if len(names) > MOST_NAMED else names
    return last.join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))

"""A character that a notation cannot hold is written as `_x2E_`, with its code in hex, in a file that says so."""

import re
import sys

from attrs import evolve

from deductive.grammar.formats.listing import Listing
from deductive.grammar.production import Terminal

MARK = "#%escapes"
HEADING = f"{MARK} In this file _x2E_ stands for U+2E, and so on."
_ESCAPE = re.compile(r"_x([0-9A-F]{0,6})_")


def escaped(symbol: str, unfit: re.Pattern[str]) -> str:
    """Escape a symbol's unfit characters. An `x` after an underscore is escaped too, lest it look like an escape."""
    pattern = f"{unfit.pattern}|(?<=\\W)x|(?<=_)x"
    return re.sub(pattern, lambda found: f"_x{ord(found[0]):X}_", symbol) or "_x_"


def _unescaped(symbol: str) -> str:
    return _ESCAPE.sub(lambda found: chr(min(int(found[1], 16), sys.maxunicode)) if found[1] else "", symbol)


def unescape(listing: Listing) -> None:
    """Undo the escapes in a listing, in place. Its words must already be `Terminal`s."""
    listing.parents = [*map(_unescaped, listing.parents)]
    listing.right_sides = [
        tuple(_unescaped(child) if isinstance(child, str) else Terminal(_unescaped(child.word)) for child in children)
        for children in listing.right_sides
    ]
    listing.start_lines = [evolve(line, symbol=_unescaped(line.symbol)) for line in listing.start_lines]

"""The lines of one `.gr` file, before any symbol has a meaning."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from attrs import Factory, define

from deductive.errors import GrammarError
from deductive.files import split_fields
from deductive.grammar.start import StartLine

ARROWS = ("->", "-->", "→")
NO_ARROWS = (
    "this arrow notation is not read; write each rule on a line of its own as `weight parent child…`, such as "
    "`1 S NP VP`, or all of a file's rules as `1 S -> NP VP`"
)
_NONZERO_MANTISSA = re.compile(r"[^eE]*[1-9]")


@define
class Listing:
    """The rules as written, in parallel lists."""

    name: str
    line_numbers: list[int] = Factory(list)
    weights: list[float] = Factory(list)
    parents: list[str] = Factory(list)
    right_sides: list[tuple[str, ...]] = Factory(list)
    with_hash: list[int] = Factory(list)  # the rules whose line holds a `#`
    start_lines: list[StartLine] = Factory(list)
    has_arrows: bool = False  # whether each rule had one after its parent

    def error(self, rule: int, message: str) -> GrammarError:
        return GrammarError(f"{self.name}:{self.line_numbers[rule]}: {message}")


def list_rules(name: str, lines: Iterable[str]) -> Listing:
    """Comments at the end of a rule are still among its children: only the whole file tells them apart."""
    listing = Listing(name)
    for number, line in enumerate(lines, 1):
        fields = split_fields(line)
        try:
            weight, parent = float(fields[0]), fields[1]
        except (ValueError, IndexError):
            if fields and not fields[0].startswith("#"):
                listing.start_lines.append(_start_line(fields, f"{name}:{number}"))
            continue
        if not 0.0 < weight < math.inf:
            _require_zero(fields[0], f"{name}:{number}")
        if "#" in line:
            listing.with_hash.append(len(listing.parents))
        listing.line_numbers.append(number)
        listing.weights.append(weight)
        listing.parents.append(parent)
        listing.right_sides.append(tuple(fields)[2:])
    if listing.right_sides and all(children and children[0] in ARROWS for children in listing.right_sides):
        listing.right_sides, listing.has_arrows = [children[1:] for children in listing.right_sides], True
    return listing


def _start_line(fields: list[str], place: str) -> StartLine:
    """The only thing left for a line to be, if it is no rule and no comment."""
    if fields[0] != "%start":
        raise GrammarError(f"{place}: {_why_no_rule(fields)}")
    if len(fields) < 2 or (len(fields) > 2 and not fields[2].startswith("#")):
        raise GrammarError(f"{place}: %start takes one symbol, as in `%start S`")
    return StartLine(fields[1], place)


def _why_no_rule(fields: list[str]) -> str:
    first = fields[0]
    if any(arrow in field for arrow in ARROWS for field in fields[:3]):
        return NO_ARROWS
    if first.startswith("%"):
        return f"unknown directive {first!r}; the only one is %start, and a comment begins with #"
    if re.fullmatch(r"\d+([.,]\d+)*,\d+(\.\d+)?", first):
        return f"the weight {first!r} has a comma; write it as 0.5 or 1500"
    if re.fullmatch(r"[\d.eE+-]+", first) and len(fields) == 1:
        return f"the weight {first} has no parent after it; write `weight parent child…`"
    return (
        f"expected a weight, found {first[:40]!r}; write a rule as `weight parent child…` with spaces or "
        "tabs between, such as `1 S NP VP`, and begin a comment with #"
    )


def _require_zero(text: str, place: str) -> None:
    if float(text) != 0:
        raise GrammarError(
            f"{place}: the weight {text} is not a finite number ≥ 0; write a count or a probability, not its logarithm"
        )
    if _NONZERO_MANTISSA.match(text):
        raise GrammarError(
            f"{place}: the weight {text} is too small for a float; scale up this parent's weights, or write 0"
        )

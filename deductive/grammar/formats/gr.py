"""The lines of a `.gr` file: `weight parent child…`, with or without an arrow after each parent."""

import math
import re
from collections.abc import Iterable

from deductive._util.files import split_fields
from deductive.errors import GrammarError
from deductive.grammar.formats import escapes
from deductive.grammar.formats.listing import ANY_ARROW, Listing, is_number

ARROWS = ("->", "-->", "→")
MIXED_ARROWS = (
    "in a .gr file, either every rule is `weight parent child…`, such as `1 S NP VP`, or every rule has an arrow "
    "between spaces, as in `1 S -> NP VP`"
)


def list_gr(name: str, lines: Iterable[str]) -> Listing:
    """Read a `.gr` file. Comments at the ends of rules stay among the children, for `strip_comments` to judge."""
    listing = Listing(name)
    for number, line in enumerate(lines, 1):
        fields = split_fields(line)
        try:
            weight, parent = float(fields[0]), fields[1]
        except (ValueError, IndexError):
            if not fields or fields[0].startswith("#"):
                listing.is_escaped |= fields[:1] == [escapes.MARK]
                continue
            if fields[0].startswith("%"):
                listing.read_directive(fields, number)
                continue
            if fields[1:2] == ["-->"]:
                # Mark Johnson's programs, whose arrow this is, take a missing weight for one.
                fields = ["1", *fields]
            elif not ("/" in fields[0] and is_number(fields[0]) and fields[1:]):
                raise GrammarError(f"{name}:{number}: {_why_no_rule(fields)}") from None
            weight, parent = listing.read_weight(fields[0], number), fields[1]
        if not 0.0 < weight < math.inf:
            listing.read_weight(fields[0], number)
        if "#" in line:
            listing.with_hash.append(len(listing.parents))
        # As `listing.add`, without the cost of a call for each line.
        listing.line_numbers.append(number)
        listing.weights.append(weight)
        listing.parents.append(parent)
        listing.right_sides.append(tuple(fields)[2:])
    _take_out_arrows(listing)
    return listing


def _take_out_arrows(listing: Listing) -> None:
    """If most rules have an arrow after the parent, remove it from their children. Then all must have one."""
    firsts = [children[0] if children else "" for children in listing.right_sides]
    if 2 * sum(map(set(ARROWS).__contains__, firsts)) > len(firsts):
        for rule, first in enumerate(firsts):
            if first not in ARROWS:
                raise listing.error(rule, f"this rule lacks the arrow that others have; {MIXED_ARROWS}")
        listing.right_sides, listing.has_arrows = [children[1:] for children in listing.right_sides], True
    elif len(firsts) > 1 and _is_meant_as_arrow(firsts[0], listing) and len(set(firsts)) == 1:
        raise listing.error(0, f"{firsts[0]} is no arrow here; write ->, or if it is a word, quote it")


def _is_meant_as_arrow(first_child: str, listing: Listing) -> bool:
    if first_child in (":", "=", "|||"):
        return len(set(listing.parents)) > 1 and not listing.start_lines
    return bool(re.fullmatch(ANY_ARROW, first_child))


def _why_no_rule(fields: list[str]) -> str:
    """Return the message for a line that is no rule, with a guess at what was meant."""
    first = fields[0]
    if any(arrow in field for arrow in ARROWS for field in fields[:2]) and not first[0].isdigit():
        return (
            "this rule has no weight in front; write `1 S -> NP VP`, or for NLTK's notation end the file's name in .cfg"
        )
    if first.startswith("("):
        return "this is a tree, not a rule; `deductive train` and `deductive rules` make a grammar of a treebank"
    if re.fullmatch(r"\d+([.,]\d+)*,\d+(\.\d+)?", first):
        return f"the weight {first!r} has a comma; write it as 0.5 or 1500"
    if re.fullmatch(r"[\d./eE+-]+", first) and len(fields) == 1:
        return f"the weight {first} has no parent after it; write `weight parent child…`"
    return (
        f"expected a weight, found {first[:40]!r}; write a rule as `weight parent child…` with spaces or "
        "tabs between, such as `1 S NP VP`, and begin a comment with #"
    )

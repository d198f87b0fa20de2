"""The lines of a `.gr` file: `weight parent child…`, with or without an arrow after each parent."""

import math
import re
from collections.abc import Iterable

from deductive.errors import GrammarError
from deductive.files import split_fields
from deductive.grammar.formats import escapes
from deductive.grammar.formats.listing import Listing

ARROWS = ("->", "-->", "→")
MIXED_ARROWS = (
    "in a .gr file, either every rule is `weight parent child…`, such as `1 S NP VP`, or every rule has an arrow "
    "between spaces, as in `1 S -> NP VP`"
)
_OTHER_ARROW = re.compile("[=–—−]+>|::?=|[⟶⇒]")


def list_gr(name: str, lines: Iterable[str]) -> Listing:
    """Comments at the end of a rule are still among its children: only the whole file tells them apart."""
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
            # Mark Johnson's programs, whose arrow this is, take a missing weight for one.
            if fields[1:2] != ["-->"]:
                raise GrammarError(f"{name}:{number}: {_why_no_rule(fields)}") from None
            weight, parent, fields = 1.0, fields[0], ["1", *fields]
        if not 0.0 < weight < math.inf:
            listing.read_weight(fields[0], number)
        if "#" in line:
            listing.with_hash.append(len(listing.parents))
        listing.add(number, weight, parent, tuple(fields)[2:])
    _take_out_arrows(listing)
    return listing


def _take_out_arrows(listing: Listing) -> None:
    firsts = [children[0] if children else "" for children in listing.right_sides]
    if 2 * sum(map(ARROWS.__contains__, firsts)) > len(firsts):
        for rule in (rule for rule, first in enumerate(firsts) if first not in ARROWS):
            raise listing.error(rule, f"this rule lacks the arrow that others have; {MIXED_ARROWS}")
        listing.right_sides, listing.has_arrows = [children[1:] for children in listing.right_sides], True
    elif len(firsts) > 1 and _OTHER_ARROW.fullmatch(firsts[0]) and len(set(firsts)) == 1:
        raise listing.error(0, f"{firsts[0]} is no arrow here; write ->, or if it is a word, quote it")


def _why_no_rule(fields: list[str]) -> str:
    first = fields[0]
    if any(arrow in field for arrow in ARROWS for field in fields[:2]) and not first[0].isdigit():
        return (
            "this rule has no weight in front; write `1 S -> NP VP`, or for NLTK's notation end the file's name in .cfg"
        )
    if first.startswith("("):
        return "this is a tree, not a rule; `deductive train` and `deductive rules` make a grammar of a treebank"
    if re.fullmatch(r"\d+([.,]\d+)*,\d+(\.\d+)?", first):
        return f"the weight {first!r} has a comma; write it as 0.5 or 1500"
    if re.fullmatch(r"[\d.eE+-]+", first) and len(fields) == 1:
        return f"the weight {first} has no parent after it; write `weight parent child…`"
    return (
        f"expected a weight, found {first[:40]!r}; write a rule as `weight parent child…` with spaces or "
        "tabs between, such as `1 S NP VP`, and begin a comment with #"
    )

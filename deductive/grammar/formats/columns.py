"""Telling a `.gr` file from a table that has one more column, which would be read as a grammar of nonsense."""

import re
from collections.abc import Sequence, Set
from itertools import chain

from deductive.grammar.formats.listing import Listing, is_number
from deductive.grammar.start import ROOT_NAMES

# The kinds of line in the count files of Michael Collins's course.
_KIND_OF_COUNT = re.compile(r"WORDTAG|\d+-GRAM|NONTERMINAL|UNARYRULE|BINARYRULE")
_TO_READ_AS_IT_IS = "If the rules are meant as they stand, name their start symbol in a line `%start SYMBOL`"


def refuse_extra_columns(listings: Sequence[Listing], children: Set[str]) -> None:
    """Raise `GrammarError` for such a table, unless some file has a `%start` line.

    Args:
        listings: the files whose symbols are as in a `.gr` file.
        children: the symbols that are a child in any file of the grammar.
    """
    if any(listing.start_lines for listing in listings):
        return
    for listing in listings:
        if len(listing.parents) > 1 and (column := _extra_column(listing, children)):
            raise listing.error(0, f"{column}. {_TO_READ_AS_IT_IS}")


def _extra_column(listing: Listing, children: Set[str]) -> str | None:
    parents, right_sides = set(listing.parents), listing.right_sides
    if all(map(is_number, parents)) and 2 * len(parents & children) < len(parents) and max(map(len, right_sides)) > 1:
        return (
            f"every parent is a number, such as {listing.parents[0]}, so each line seems to have two numbers "
            "before its rule; keep only the weight"
        )
    if parents.isdisjoint(children) and "S" not in parents and _are_kinds_of_line(parents, right_sides):
        return (
            f"no parent is ever a child, so {listing.parents[0]} seems to say what kind of line this is, as in a file "
            "of counts; remove that column, and the lines that count no rule"
        )
    if len(parents) > 1 and _end_in_weights(right_sides, parents):
        return (
            f"each rule has a number at both ends, so {right_sides[0][-1]} seems to be a weight and no word; "
            "keep only one weight"
        )
    return None


def _are_kinds_of_line(parents: Set[str], rows: Sequence[tuple[str, ...]]) -> bool:
    return any(map(_KIND_OF_COUNT.fullmatch, parents)) or _are_rules(rows, parents)


def _are_rules(rows: Sequence[tuple[str, ...]], kinds: Set[str]) -> bool:
    """Whether the rows make a grammar with their first symbols as parents: at least half of those are children too."""
    parents = {row[0] for row in rows if row}
    used = parents & {*chain.from_iterable(row[1:] for row in rows)}
    # Rules of a single parent are a list of sentences, unless one begins as a grammar would.
    has_start = kinds.isdisjoint(ROOT_NAMES) and not parents.isdisjoint(("S", *ROOT_NAMES))
    return (len(kinds) > 1 or has_start) and len(used) > 1 and 2 * len(used) >= len(parents)


def _end_in_weights(rows: Sequence[tuple[str, ...]], parents: Set[str]) -> bool:
    """Whether each row ends in a number after other symbols, and not all of those numbers are whole."""
    if not all(len(row) > 1 and is_number(row[-1].strip("[]()")) and row[-1] not in parents for row in rows):
        return False
    return not all(row[-1].isdecimal() for row in rows)

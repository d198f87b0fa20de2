"""Stanford's shorthand after an arrow: `{a | b c}` is a choice, `(X)` an option, and `e` the empty string."""

import re
from collections.abc import Iterator, Sequence, Set
from itertools import chain, product
from math import prod

from deductive.errors import GrammarError
from deductive.grammar.formats.gr import ARROWS
from deductive.grammar.formats.listing import Listing
from deductive.grammar.spelling import is_quoted, quote

MOST_EXPANSIONS = 100_000
EMPTY = "e"
_CLOSING = {"{": "}", "(": ")"}
_MARKS = re.compile(r"^[{(|]|[})|]$")
_PIECES = re.compile(r'"(?:[^"\\]|\\.)+"(?![^{}()|])|[{}()|]|[^{}()|]+')
_NLTK_WEIGHT = re.compile(r"\[(\d*\.\d+|\d+/\d+)\]")
Expansions = list[tuple[str, ...]]


class _Malformed(Exception):
    pass


def expand_choices(listing: Listing, nonterminals: Set[str], children: Set[str]) -> None:
    """Replace each rule that uses the shorthand by its expansions, in place.

    A line's weight is shared equally among its expansions. The symbols that are given are those of all the files.
    """
    # Where `e` is a parent, or its neighbours in the alphabet or other vowels are words, it may be a symbol.
    words = {child.strip("{}()|") for child in children} - nonterminals
    may_be_symbol = EMPTY in nonterminals or (
        any(set(letters) <= words for letters in ("df", "ai", "ao", "au")) and "the" not in words
    )
    for line, weight, parent, fields in listing.take_rules():
        try:
            expansions = _expansions(fields, nonterminals, may_be_symbol)
        except _Malformed as error:
            raise GrammarError(f"{listing.name}:{line}: {error}") from None
        for expansion in expansions:
            listing.add(line, weight / len(expansions), parent, expansion)


def _expansions(fields: Sequence[str], nonterminals: Set[str], may_be_symbol: bool) -> Expansions:
    # For each open bracket: its finished alternatives, and the parts of the one that is being read.
    opened: list[tuple[str, Expansions, list[Expansions]]] = [("", [], [])]
    if fields[:1] == ("(",) and fields[-1] == ")" and fields.count("(") == 1:
        raise _Malformed(
            'these brackets could be words, or make the whole rule optional; quote them ("("), or write (X)'
        )
    for field in fields:
        for piece, is_mark in _pieces(field, nonterminals, len(opened) > 1):
            bracket, finished, parts = opened[-1]
            if not is_mark:
                _check_symbol(piece, may_be_symbol)
                parts.append([() if piece == EMPTY else (piece,)])
            elif piece in _CLOSING:
                opened.append((piece, [], []))
            elif piece == "|" or piece == _CLOSING.get(bracket):
                finished += _sequences(parts, len(finished), piece)
                parts.clear()
                if piece != "|":
                    opened.pop()
                    opened[-1][2].append([*finished, ()] if piece == ")" else finished)
            else:
                raise _Malformed(f"the {piece} in {field} closes nothing; if it is a word, quote it: {quote(field)}")
    bracket, finished, parts = opened[-1]
    if bracket:
        raise _Malformed(f"a {bracket} is never closed; if it is a word, quote it: {quote(bracket)}")
    return finished + _sequences(parts, len(finished), "|") if fields else [()]


def _pieces(field: str, nonterminals: Set[str], is_inside: bool) -> Iterator[tuple[str, bool]]:
    """Split a field into symbols and the shorthand's marks. A nonterminal such as `S|<NP>` stays whole."""
    if (
        field in nonterminals
        or not (is_inside or _MARKS.search(field))
        or (is_quoted(field) and '"|"' not in field[1:-1])
    ):
        yield field, False
        return
    core = field.lstrip("{(").rstrip("})")
    before, _, after = field.partition(core) if core in nonterminals else (field, "", "")
    yield from ((piece, piece in "{}()|") for piece in _PIECES.findall(before))
    yield from [(core, False)] * (core in nonterminals) + [(mark, True) for mark in after]


def _check_symbol(symbol: str, may_be_symbol: bool) -> None:
    if symbol == EMPTY and may_be_symbol:
        raise _Malformed(
            'after an arrow e is the empty string, but here it looks like a symbol; quote the word ("e"), rename the '
            "nonterminal, or give an empty rule no children"
        )
    if symbol in ARROWS:
        raise _Malformed(f"a second arrow; give each rule a line of its own, or quote the word: {quote(symbol)}")
    if _NLTK_WEIGHT.fullmatch(symbol):
        raise _Malformed(
            f"{symbol} is a weight in NLTK's notation, which is for .pcfg files; if it is a word, quote it"
        )


def _sequences(parts: list[Expansions], earlier: int, mark: str) -> Expansions:
    if not parts:
        raise _Malformed(f"there is nothing on one side of a {mark}; write e for the empty string, or quote a word")
    if earlier + prod(map(len, parts)) > MOST_EXPANSIONS:
        raise _Malformed(f"this line stands for more than {MOST_EXPANSIONS:,} rules; give its choices nonterminals")
    return [tuple(chain.from_iterable(combination)) for combination in product(*parts)]

"""From the listings of `.gr` files to rules: which symbols are terminals, and which are mistakes."""

import os
import re
from collections.abc import Sequence
from itertools import chain, compress, count

from deductive.errors import GrammarError, InputError
from deductive.files import display_name, read_lines
from deductive.grammar.comments import strip_comments
from deductive.grammar.listing import ARROWS, NO_ARROWS, Listing, list_rules
from deductive.grammar.parent_form import is_parent_form
from deductive.grammar.rules import Rules, number_rules
from deductive.grammar.spelling import is_quoted, quote, unquote
from deductive.treebank.labels import plain_name

_CHOICE = re.compile(r"^[{(|]|[})|]$")
_LETTER = re.compile(r"[^\W\d_]")


def list_file(path: str | os.PathLike[str], encoding: str) -> Listing:
    name = display_name(path)
    if name.lower().removesuffix(".gz").endswith((".cfg", ".pcfg")):
        raise GrammarError(f"{name}: .cfg and .pcfg files are in NLTK's notation, and {NO_ARROWS}, in a .gr file")
    try:
        return list_rules(name, read_lines(path, encoding))
    except InputError as error:
        if isinstance(error, GrammarError) or not str(error).startswith(f"{name}:1:"):
            raise
        raise InputError(f"{error}. It is no model of deductive's either") from None


def merge_listings(listings: Sequence[Listing]) -> tuple[Rules, bool]:
    """The rules of all the files, and whether they are in parent form."""
    strip_comments(listings)
    for listing in (listing for listing in listings if listing.has_arrows):
        _refuse_choices(listing)
    parents = list(chain.from_iterable(listing.parents for listing in listings))
    right_sides = list(chain.from_iterable(listing.right_sides for listing in listings))
    weights = list(chain.from_iterable(listing.weights for listing in listings))
    nonterminals = set(parents)
    children = set(chain.from_iterable(right_sides))
    _refuse_mistakes(listings, nonterminals, children)

    parent_form = is_parent_form(nonterminals, children)
    tags = {parent: plain_name(parent) if parent_form else parent for parent in nonterminals}
    nonterminals.update(tags.values())
    # `1 . .` is a tag over a word, where `1 NP NP` is a cycle.
    marks = {parent: tag for parent, tag in tags.items() if not _LETTER.search(tag)}
    for rule in compress(count(), map(marks.__contains__, parents)):
        mark = marks[parents[rule]]
        if right_sides[rule] == (mark,):
            right_sides[rule] = (quote(mark),)
            children.add(quote(mark))

    words = {symbol: unquote(symbol) for symbol in children - nonterminals}
    return number_rules(parents, right_sides, weights, nonterminals, words), parent_form


def _refuse_choices(listing: Listing) -> None:
    """Some files with arrows have `{a | b}`, `(optional)` and `e` for nothing. Those must not be taken for words."""
    for rule, children in enumerate(listing.right_sides):
        for child in children:
            if not is_quoted(child) and (child == "e" or child in ARROWS or _CHOICE.search(child)):
                raise listing.error(
                    rule,
                    f"after an arrow, {child} may be part of a choice, an option or the empty string, and those are "
                    f"not read; write out each rule, or if it is a word, quote it: {quote(child)}",
                )


def _refuse_mistakes(listings: Sequence[Listing], parents: set[str], children: set[str]) -> None:
    """Look through the rules only if some symbol is suspect."""
    suspects = set(filter(is_quoted, parents))
    suspects.update(filter(_opens_quote, children))
    suspects.update(symbol for symbol in (*ARROWS, '""') if symbol in parents or symbol in children)
    # In `1 S->NP VP` the arrow is part of a parent that no rule uses.
    suspects.update(filter(_has_arrow, parents - children))
    if not suspects:
        return
    for listing in listings:
        for rule, (parent, right_side) in enumerate(zip(listing.parents, listing.right_sides, strict=True)):
            is_suspect = parent in suspects or not suspects.isdisjoint(right_side)
            if is_suspect and (mistake := _mistake(parent, right_side)):
                raise listing.error(rule, mistake)


def _has_arrow(symbol: str) -> bool:
    return any(arrow in symbol for arrow in ARROWS)


def _opens_quote(symbol: str) -> bool:
    return symbol[0] == '"' != symbol[-1]


def _mistake(parent: str, children: tuple[str, ...]) -> str | None:
    if _has_arrow(parent) or (children and children[0] in ARROWS):
        return f'{NO_ARROWS}, and quote an arrow that is a word ("->")'
    if is_quoted(parent):
        return f"the parent {parent} is quoted, which makes it a terminal; remove the quotes"
    if '""' in children:
        return 'the terminal "" is empty; leave it out, since a rule may have no children'
    opened = next((position for position, child in enumerate(children) if _opens_quote(child)), len(children))
    if any(child.endswith('"') and not is_quoted(child) for child in children[opened:]):
        return 'a terminal is one token and cannot hold a space; quote each word, as in "New" "York"'
    return None

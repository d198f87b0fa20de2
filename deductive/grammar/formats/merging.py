"""From the listings of files to rules: which symbols are terminals, and which are mistakes."""

import re
from collections.abc import Sequence, Set
from itertools import chain, compress, count

from deductive.errors import GrammarError
from deductive.grammar.formats.choices import expand_choices
from deductive.grammar.formats.columns import refuse_extra_columns
from deductive.grammar.formats.comments import strip_comments
from deductive.grammar.formats.escapes import unescape
from deductive.grammar.formats.gr import ARROWS, MIXED_ARROWS
from deductive.grammar.formats.listing import Listing, is_number
from deductive.grammar.parent_form import is_parent_form
from deductive.grammar.production import Terminal
from deductive.grammar.rules import Rules, number_rules
from deductive.grammar.spelling import is_quoted, quote, unquote
from deductive.treebank.labels import plain_name

_LETTER = re.compile(r"[^\W\d_]")


def _parents(listings: Sequence[Listing]) -> set[str]:
    return set(chain.from_iterable(listing.parents for listing in listings))


def _children(listings: Sequence[Listing]) -> set[str]:
    return set(chain.from_iterable(chain.from_iterable(listing.right_sides for listing in listings)))


def merge_listings(listings: Sequence[Listing]) -> tuple[Rules, bool]:
    """The rules of all the files as they are listed, less those of weight zero; and whether they are in parent form.

    The listings are changed, to have just the symbols of those rules.
    """
    in_gr = [listing for listing in listings if listing.notation == "gr"]
    strip_comments(in_gr)
    for listing in (listing for listing in in_gr if listing.has_arrows):
        expand_choices(listing, _parents(listings), _children(in_gr))
    parents, children = _parents(in_gr), _children(in_gr)
    _refuse_mistakes(in_gr, parents, children)
    in_others = _children([listing for listing in listings if listing.notation != "gr"]) if in_gr else set()
    refuse_extra_columns(in_gr, children | in_others if in_others else children)
    parent_form = is_parent_form(parents, children)

    plain = [listing for listing in in_gr if not listing.is_escaped]
    for listing in (listing for listing in listings if listing.is_escaped):
        if listing.notation == "gr":
            known = parents | {*map(plain_name, parents if parent_form else ())}
            listing.right_sides = [tuple(_settled(c, known) for c in side) for side in listing.right_sides]
        unescape(listing)
    settled = _children([listing for listing in listings if listing.is_escaped or listing.notation != "gr"])
    # Escapes may have changed the parents of a `.gr` file.
    nonterminals = parents if len(plain) == len(listings) else _parents(listings)
    nonterminals = nonterminals | {child for child in settled if isinstance(child, str)}
    tags = {parent: plain_name(parent) if parent_form else parent for parent in nonterminals}
    nonterminals.update(tags.values())
    children = (children if len(plain) == len(in_gr) else _children(plain)) | _quote_marks(plain, tags)

    words: dict[str | Terminal, str] = {symbol: unquote(symbol) for symbol in children - nonterminals}
    words |= {child: child.word for child in settled if isinstance(child, Terminal)}
    if (
        not words
        and settled - _parents(listings)
        and all(listing.notation == "nltk" and all(listing.right_sides) for listing in listings)
    ):
        raise GrammarError(f"{listings[0].name}: there is no word; in NLTK's notation they are quoted: N -> 'owl'")
    rules = number_rules(
        list(chain.from_iterable(listing.parents for listing in listings)),
        list(chain.from_iterable(listing.right_sides for listing in listings)),
        list(chain.from_iterable(listing.weights for listing in listings)),
        nonterminals,
        words,
    )
    return rules, parent_form


def _settled(symbol: str, nonterminals: Set[str]) -> str | Terminal:
    """Decide what a child in a `.gr` file is: a nonterminal if it is among those, and otherwise a word."""
    return symbol if symbol in nonterminals else Terminal(unquote(symbol))


def _quote_marks(listings: Sequence[Listing], tags: dict[str, str]) -> set[str]:
    """Quote the child in a rule such as `1 . .`, a tag over a word (`1 NP NP` is a cycle). Returns the words."""
    marks, words = {parent: tag for parent, tag in tags.items() if not _LETTER.search(tag)}, set()
    for listing in listings:
        for rule in compress(count(), map(marks.__contains__, listing.parents)):
            if listing.right_sides[rule] == (mark := marks[listing.parents[rule]],):
                listing.right_sides[rule] = (quote(mark),)
                words.add(quote(mark))
    return words


def _refuse_mistakes(listings: Sequence[Listing], parents: set[str], children: set[str]) -> None:
    """Raise `GrammarError` for a symbol that looks like a mistake. The rules are searched only if there is one."""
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
    """Return the message for a common mistake in a rule, or None if it has none."""
    if _has_arrow(parent) or (children and children[0] in ARROWS):
        return f'{MIXED_ARROWS}; quote an arrow that is a word ("->")'
    if children[1:2] == ("-->",) and is_number(parent):
        return "a weight and a pseudocount, which come in either order; keep only the weight"
    if is_quoted(parent):
        return f"the parent {parent} is quoted, which makes it a terminal; remove the quotes"
    if '""' in children:
        return 'the terminal "" is empty; leave it out, since a rule may have no children'
    opened = next((position for position, child in enumerate(children) if _opens_quote(child)), len(children))
    if any(child.endswith('"') and not is_quoted(child) for child in children[opened:]):
        return 'a terminal is one token and cannot hold a space; quote each word, as in "New" "York"'
    return None

"""BitPar's two files. A rule is `frequency parent child…`, and a lexicon's line is a word with its tags."""

import re
from collections.abc import Iterable, Sequence

from deductive._util.files import split_fields
from deductive.errors import GrammarError
from deductive.grammar.formats import escapes
from deductive.grammar.formats.listing import Listing
from deductive.grammar.production import Terminal
from deductive.grammar.spelling import quote

# Where both parts are one file, this line stands between them.
LEXICON_LINE = "%lexicon"
ENTRY = re.compile(r"[^\t]+(\t *\S+[ \t]+[\d.][\d./eE+-]* *)+\s*")
Lines = Iterable[tuple[int, str]]


def find_lexicon_line(lines: Sequence[str]) -> int | None:
    """The index of the line between the rules and the lexicon, if the file has both."""
    if LEXICON_LINE not in "".join(lines):
        return None
    return next((index for index, line in enumerate(lines) if line.strip() == LEXICON_LINE), None)


def list_bitpar_rules(name: str, lines: Lines) -> Listing:
    """Read BitPar's file of rules. Every symbol in it is a nonterminal, and `#` may be one."""
    listing = Listing(name, "bitpar")
    for number, line in lines:
        if not (fields := split_fields(line)) or fields[0].startswith("#"):
            listing.is_escaped |= fields[:1] == [escapes.MARK]
        elif fields[0].startswith("%"):
            listing.read_directive(fields, number)
        elif len(fields) < 2 or fields[2:3] in (["->"], ["-->"]):
            raise GrammarError(f"{name}:{number}: beside a lexicon, a rule is BitPar's `frequency parent child…`")
        else:
            listing.add(number, listing.read_weight(fields[0], number), fields[1], tuple(fields[2:]))
    return listing


def list_lexicon(name: str, lines: Lines) -> Listing:
    """Read BitPar's lexicon as rules, one for each word under each of its tags."""
    listing = Listing(name, "bitpar")
    for number, line in lines:
        word, _, rest = line.partition("\t") if "\t" in line else line.strip(" ").partition(" ")
        if not (fields := split_fields(rest)) and not word.strip(" "):
            continue
        if not fields or len(fields) % 2 or not word.strip(" "):
            raise GrammarError(f"{name}:{number}: a lexicon's line is a word and, after a tab each, `tag frequency`")
        for tag, weight in zip(fields[::2], fields[1::2], strict=True):
            listing.add(number, listing.read_weight(weight, number), tag, (Terminal(word.strip(" ")),))
    return listing


def restore_words(listings: Sequence[Listing]) -> None:
    """Put words back among the children of rules.

    BitPar allows no word beside another child, so a written grammar has a stand-in: a tag named by the word in quotes.
    """
    words = {
        parent: children[0]
        for listing in listings
        for parent, children in zip(listing.parents, listing.right_sides, strict=True)
        if children and isinstance(children[0], Terminal) and parent == quote(children[0].word)
    }
    if not words:
        return
    for listing in listings:
        for line, weight, parent, children in listing.take_rules():
            if parent not in words:
                listing.add(line, weight, parent, tuple(words.get(child, child) for child in children))

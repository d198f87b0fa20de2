"""NLTK's notation: `S -> NP VP [0.8] | 'word' [0.2]`."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from deductive._util.files import split_fields
from deductive.errors import GrammarError
from deductive.grammar.formats import escapes
from deductive.grammar.formats.listing import Listing
from deductive.grammar.production import Terminal

NONTERMINAL = r"[\w/][\w/^<>-]*"
RULE = re.compile(rf"\s*({NONTERMINAL})\s*(?<!-)->(.*)")
_PIECES = re.compile(rf"""{NONTERMINAL}|"[^"]*"|'[^']*'|\[[^\]]*\]|#.*|\S""")
_QUOTED_WORD = re.compile(r"""[\s>|](?:'[^']+'|"[^"]+")(?![^\s|\[\\'"])""")


def has_quoted_word(lines: Iterable[str]) -> bool:
    return any(_QUOTED_WORD.search(line.partition(" # ")[0]) for line in lines if not line.lstrip().startswith("#"))


def list_nltk(name: str, lines: Iterable[str]) -> Listing:
    """Read a file in NLTK's notation."""
    listing, weighs, symbol_for = Listing(name, "nltk"), dict[str, bool](), cache(_symbol)
    for number, line in _joined(lines):
        if line.startswith("#"):
            listing.is_escaped |= line.startswith(escapes.MARK)
        elif line.startswith("%"):
            listing.read_directive(split_fields(f"%{line[1:].lstrip()}"), number)
        elif found := RULE.match(line):
            parent, children, weight = found[1], list[str | Terminal](), None
            for piece in (*_PIECES.findall(found[2]), "|"):
                if (symbol := symbol_for(piece)) is not None and weight is None:
                    children.append(symbol)
                elif piece == "|":
                    if weighs.setdefault(parent, weight is not None) != (weight is not None):
                        raise GrammarError(f"{name}:{number}: give each rule of {parent} a [weight], or none of them")
                    listing.add(number, 1.0 if weight is None else weight, parent, tuple(children))
                    children, weight = [], None
                elif piece[0] == "[" != piece and "=" not in piece and weight is None:
                    weight = listing.read_weight(piece[1:-1], number)
                elif piece[0] != "#":
                    raise GrammarError(f"{name}:{number}: {_why_not(piece, weight is not None)}")
        else:
            raise GrammarError(f"{name}:{number}: {_why_no_rule(line)}")
    return listing


def _joined(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield the lines, with each that ends in a backslash joined to the next."""
    parts, first = list[str](), 0
    for number, line in enumerate(map(str.strip, lines), 1):
        first = first if parts else number
        if line.startswith("#"):
            yield number, line
        elif line.endswith("\\"):
            parts.append(line[:-1])
        elif line and not parts:
            yield number, line
        elif parts:
            yield first, " ".join([*parts, line])
            parts = []
    if parts:
        yield first, " ".join(parts)


def _symbol(piece: str) -> str | Terminal | None:
    if piece[0] in "'\"":
        return Terminal(piece[1:-1]) if len(piece) > 2 else None
    return piece if re.match(NONTERMINAL, piece) else None


_NAMES = "a nonterminal has only letters, digits and _ / ^ < > -"
_FEATURES = "features are not read; spell them into the names, as in NP_sg"


def _why_not(piece: str, follows_weight: bool) -> str:
    """Return the message for a piece of a rule that cannot stand where it does."""
    if follows_weight:
        return f"{piece} follows a weight; put a | between alternatives"
    if piece in ("''", '""'):
        return "a word cannot be empty; for an empty rule, write nothing after the arrow or the |"
    if piece in "'\"[":
        return f"a {piece} is never closed"
    return _FEATURES if piece[0] == "[" else f"{piece} has no meaning here: a word stands in quotes, and {_NAMES}"


def _why_no_rule(line: str) -> str:
    """Return the message for a line that is no rule, with a guess at what was meant."""
    if re.match(r"[\d./eE+-]+\s+[^\s-]", line) or re.match(r"\S+\s+-->", line):
        return "this is a .gr rule, and the file's name says NLTK's notation; end the name in .gr"
    if line.startswith("|"):
        return "a line that begins with | needs a \\ at the end of the line before"
    if re.match(rf"{NONTERMINAL}\[", line):
        return _FEATURES
    return f"expected a rule such as `S -> NP VP | 'word'`, where {_NAMES}"

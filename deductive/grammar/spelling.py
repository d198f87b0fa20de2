"""The ways to write a word: in a grammar's double quotes, or as a treebank does."""

import re
import unicodedata
from collections.abc import Iterator

from deductive.text.spelling import BRACKET_ESCAPES
from deductive.treebank.tree import escape_brackets

_ESCAPED = re.compile(r'\\(["\\])')


def is_quoted(symbol: str) -> bool:
    return len(symbol) > 1 and symbol[0] == '"' == symbol[-1]


def quote(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'


def unquote(symbol: str) -> str:
    """The word that a symbol stands for, whether it is quoted or not."""
    if not is_quoted(symbol):
        return symbol
    return _ESCAPED.sub(r"\1", symbol[1:-1]) if "\\" in symbol else symbol[1:-1]


def other_spellings(token: str) -> Iterator[str]:
    """What a token may stand for in a grammar that has no such terminal, best guess first."""
    word = unquote(token)
    yield word
    # Some treebanks escape round brackets only.
    escaped = escape_brackets(word)
    yield escaped
    yield escaped.translate(BRACKET_ESCAPES)
    yield from (unicodedata.normalize(form, escaped) for form in ("NFC", "NFD"))

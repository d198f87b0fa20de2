"""The ways to write a word: in double quotes, or as a treebank does."""

import re
import unicodedata
from collections.abc import Iterator

from deductive.treebank.tree import escape_brackets

_ESCAPED = re.compile(r'\\(["\\])')
_OTHER_BRACKETS = str.maketrans({"[": "-LSB-", "]": "-RSB-", "{": "-LCB-", "}": "-RCB-"})
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")


def straightened(text: str) -> str:
    """With plain quotation marks and apostrophes."""
    return text.translate(_STRAIGHT)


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
    """What a token may stand for if it is no terminal as typed, best guess first."""
    word = unquote(token)
    yield word
    # Some treebanks escape round brackets only.
    escaped = escape_brackets(word)
    yield escaped
    yield escaped.translate(_OTHER_BRACKETS)
    yield from (unicodedata.normalize(form, escaped) for form in ("NFC", "NFD"))

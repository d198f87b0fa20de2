"""The one spelling that a trained model has for all the ways to write a word."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import cycle

from deductive.treebank.tree import escape_brackets

_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPE = re.compile(r"-[LR][RSC]B-|\\[/*]")
BRACKET_ESCAPES = str.maketrans({bracket: escape for escape, bracket in _BRACKETS.items()})
_PLAIN_MARKS = str.maketrans("‘’‚‛ʼ´＇“”„‟‐", "'''''''\"\"\"\"-")
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(ord("ﬀ"), ord("ﬆ") + 1)}
_PENN_QUOTES = {"“": "``", "„": "``", "”": "''", "‘": "`"}
# What stands in for a quotation mark in a model that does not know it.
OTHER_QUOTES = {"``": '"', "''": '"', "`": "'", '"': "``"}
# Unicode's categories of spaces and of invisible characters, such as the soft hyphen.
_UNSEEN = ("Zs", "Cf")


def model_spelling(word: str) -> str:
    """How a model spells a word. Training and parsing both go through this, so all ways to write a word are one.

    Accents are composed (Unicode's NFC), ligatures are resolved, and invisible characters are dropped. Apostrophes are
    plain, opening and closing quotation marks are the Penn Treebank's, and of its escapes only those for round brackets
    are used.

    >>> [model_spelling(word) for word in ("“", "n’t", "-LSB-", "(", "co\\u00adop", "1\\\\/2")]
    ['``', "n't", '[', '-LRB-', 'coop', '1/2']
    """
    if not word.isascii():
        seen = "".join(char for char in word if unicodedata.category(char) not in _UNSEEN) or word
        word = _PENN_QUOTES.get(seen) or unicodedata.normalize("NFC", seen).translate(_PLAIN_MARKS | _LIGATURES)
    return word if word.isalnum() else escape_brackets(without_escapes(word))


def with_directed_quotes(tokens: Iterable[str]) -> list[str]:
    """The tokens with each plain double quotation mark as Penn's opening or closing one, in turn."""
    marks = cycle(["``", "''"])
    return [next(marks) if token == '"' else token for token in tokens]


def without_escapes(word: str) -> str:
    """The word with the characters that a treebank escapes: `-LRB-` becomes `(`, and `\\/` becomes `/`."""
    return _ESCAPE.sub(lambda escape: _BRACKETS.get(escape[0], escape[0][-1]), word)

"""Classes for the words that a model has not seen, by shape and suffix. Nothing here knows a language."""

import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from itertools import groupby

ANY_WORD = "<unknown>"
LONGEST_SUFFIX = 4
_RUNS = 2


@lru_cache(maxsize=1 << 12)
def _class_of(char: str) -> str:
    """Return a character's class: `X` upper case, `x` lower case, `d` digit, its script, `-`, or else `.`."""
    if char.isupper():
        return "X"
    if char.islower():
        return "x"
    if char.isdigit():
        return "d"
    if char.isalpha():
        # A letter without case goes by its script, as in HIRAGANA LETTER A.
        return unicodedata.name(char, "?")[:2].title()
    return "-" if char == "-" else "."


def _shape(word: str) -> str:
    """Summarize a word by its runs of character classes: `Xx` for Paris, `X+-d` for BRCA-1."""
    if word.isascii() and word.isalpha() and word.islower():
        return "x"
    runs = [name for name, _ in groupby(map(_class_of, word))]
    if len(runs) <= _RUNS:
        return "".join(runs)
    hyphen = "-" if "-" in runs else ""
    return f"{runs[0]}+{hyphen}{runs[-1]}"


def signatures(word: str, usual_tags: Mapping[str, str]) -> list[str]:
    """Return the classes of unknown words that a word is in, from the broadest to the narrowest.

    `usual_tags` has the commonest tag of each word in lower case. It classes a capitalized form of such a word.
    """
    lower, shape = word.lower(), _shape(word)
    if lower != word and lower in usual_tags:
        return [ANY_WORD, f"<unknown:{shape}>", f"<unknown:{shape}={usual_tags[lower]}>"]
    suffixes = (lower[-length:] for length in range(1, min(LONGEST_SUFFIX, len(lower)) + 1))
    return [ANY_WORD, f"<unknown:{shape}>", *(f"<unknown:{shape}:{suffix}>" for suffix in suffixes)]


def is_signature(terminal: str) -> bool:
    return terminal == ANY_WORD or terminal.startswith("<unknown:")

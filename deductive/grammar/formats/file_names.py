"""What the name of a grammar's file says: its notation, and where its lexicon is. This imports none of the readers."""

import os
import re
from collections.abc import Sequence

from deductive.grammar.formats.listing import Notation

_BY_SUFFIX: dict[str, Notation] = {".gr": "gr", ".cfg": "nltk", ".pcfg": "nltk", ".rules": "bitpar", ".lex": "bitpar"}


def suffix_of(path: str) -> str:
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]  # noqa: PTH122 (pathlib is slow to import)


def notation_by_name(path: str | os.PathLike[str]) -> Notation | None:
    """Return the notation that a file's name suggests, or None."""
    return _BY_SUFFIX.get(suffix_of(os.fspath(path)))


def lexicon_beside(path: str | os.PathLike[str]) -> str | None:
    """`NAME.lex` for `NAME.rules`."""
    name, count = re.subn(r"(?i)\.rules(?=(\.gz)?$)", ".lex", os.fspath(path))
    return name if count else None


def with_lexicons(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """Return the paths and, if none of them is a lexicon, the lexicons that lie beside the files of rules."""
    named = [os.fspath(path) for path in paths]
    if any(suffix_of(path) == ".lex" for path in named):
        return named
    return named + [lexicon for lexicon in map(lexicon_beside, named) if lexicon and os.path.isfile(lexicon)]  # noqa: PTH113

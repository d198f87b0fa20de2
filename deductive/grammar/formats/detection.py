"""Which notation each file is in: by its name, and where that says nothing, by its lines."""

import os
import re
import warnings
from collections.abc import Sequence

from deductive.errors import DeductiveWarning, GrammarError, InputError
from deductive.files import display_name, read_lines
from deductive.grammar.formats import bitpar
from deductive.grammar.formats.gr import list_gr
from deductive.grammar.formats.listing import Listing, Notation
from deductive.grammar.formats.nltk_text import RULE, list_nltk

_BY_SUFFIX: dict[str, Notation] = {".gr": "gr", ".cfg": "nltk", ".pcfg": "nltk", ".rules": "bitpar", ".lex": "bitpar"}
_WEIGHT_FIRST = re.compile(r"\s*[\d.][\d.eE+-]*\s")


def _suffix(path: str) -> str:
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]  # noqa: PTH122 (pathlib is slow to import)


def notation_by_name(path: str | os.PathLike[str]) -> Notation | None:
    return _BY_SUFFIX.get(_suffix(os.fspath(path)))


def lexicon_beside(path: str | os.PathLike[str]) -> str | None:
    """`NAME.lex` for `NAME.rules`."""
    name, count = re.subn(r"(?i)\.rules(?=(\.gz)?$)", ".lex", os.fspath(path))
    return name if count else None


def with_lexicons(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """If no lexicon is named, then also those that lie beside the rules."""
    named = [os.fspath(path) for path in paths]
    if any(_suffix(path) == ".lex" for path in named):
        return named
    return named + [own for own in map(lexicon_beside, named) if own and os.path.isfile(own)]  # noqa: PTH113


def list_files(paths: Sequence[str | os.PathLike[str]], encoding: str) -> list[Listing]:
    return list_texts([(display_name(path), _lines(path, encoding)) for path in with_lexicons(paths)])


def _lines(path: str, encoding: str) -> list[str]:
    try:
        return list(read_lines(path, encoding))
    except InputError as error:
        if notation_by_name(path) or not str(error).startswith(f"{display_name(path)}:1:"):
            raise
        raise InputError(f"{error}. It is no model of deductive's either") from None


def list_texts(texts: Sequence[tuple[str, Sequence[str]]]) -> list[Listing]:
    """From each file's name and lines. Lexicons come last, so that the first rule is one of phrases."""
    lexicons, others = list[Listing](), []
    for name, lines in texts:
        if bitpar.LEXICON_LINE in lines:
            end = lines.index(bitpar.LEXICON_LINE)
            lexicons.append(bitpar.list_lexicon(name, enumerate(lines[end + 1 :], end + 2)))
            others.append((name, lines[:end], "bitpar"))
        elif _suffix(name) == ".lex" or _is_lexicon(name, lines):
            lexicons.append(bitpar.list_lexicon(name, enumerate(lines, 1)))
        else:
            others.append((name, lines, notation_by_name(name) or "nltk" * _is_nltk(lines)))
    for name in (name for name, _, notation in others if notation == "bitpar" and not lexicons):
        warnings.warn(f"{name} has no lexicon beside it, so it is read as a .gr file", DeductiveWarning, stacklevel=2)
    listings = [
        list_nltk(name, lines)
        if notation == "nltk"
        else bitpar.list_bitpar_rules(name, enumerate(lines, 1))
        if lexicons and notation != "gr"
        else list_gr(name, lines)
        for name, lines, notation in others
    ]
    in_bitpar = [listing for listing in listings + lexicons if listing.notation == "bitpar"]
    for lexicon in lexicons:
        lexicon.is_escaped = any(listing.is_escaped for listing in in_bitpar)
    bitpar.restore_words(in_bitpar)
    return listings + lexicons


def _is_nltk(lines: Sequence[str]) -> bool:
    first = next((line for line in map(str.strip, lines) if line and line[0] not in "#%"), "")
    return bool(RULE.match(first))


def _is_lexicon(name: str, lines: Sequence[str]) -> bool:
    """A file whose every word is a number could be either, and then its name decides."""
    if not all(bitpar.ENTRY.fullmatch(line) for line in lines if line.strip()):
        return False
    is_lexicon = any(line.strip() and line[0] != "#" and not _WEIGHT_FIRST.match(line) for line in lines)
    if is_lexicon and notation_by_name(name):
        raise GrammarError(f"{name}:1: this is a BitPar lexicon; end the file's name in .lex")
    return is_lexicon

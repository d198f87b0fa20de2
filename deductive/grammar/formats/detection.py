"""Which notation each file is in: by its name, and where that says nothing, by its lines."""

import os
import re
import warnings
from collections.abc import Sequence

from deductive._util.files import display_name, read_lines, split_fields
from deductive.errors import DeductiveWarning, GrammarError, InputError
from deductive.grammar.formats import bitpar
from deductive.grammar.formats.file_names import notation_by_name, suffix_of, with_lexicons
from deductive.grammar.formats.gr import list_gr
from deductive.grammar.formats.listing import ANY_ARROW, NUMBER, Listing, Notation, is_number
from deductive.grammar.formats.nltk_text import RULE, has_quoted_word, list_nltk
from deductive.grammar.formats.weight_last import list_weight_last, weight_layout
from deductive.grammar.formats.weight_last_syntax import BRACKETS, SPACE

_WEIGHT_FIRST = re.compile(r"\s*[\d.][\d./eE+-]*\s")
_NLTK_WEIGHT = re.compile(rf"\[\s*{NUMBER}\s*\]")
_PARENT_AND_ARROW = re.compile(r"\s*[^\s\[]+\s+->\s")
# A file's name and lines.
Text = tuple[str, Sequence[str]]


def list_files(paths: Sequence[str | os.PathLike[str]], encoding: str) -> list[Listing]:
    """Read files as listings, each in its own notation."""
    return list_texts([(display_name(path), _lines(path, encoding)) for path in with_lexicons(paths)])


def _lines(path: str, encoding: str) -> list[str]:
    try:
        return list(read_lines(path, encoding))
    except InputError as error:
        if notation_by_name(path) or not str(error).startswith(f"{display_name(path)}:1:"):
            raise
        raise InputError(f"{error}. It is no model of deductive's either") from None


def list_texts(texts: Sequence[Text]) -> list[Listing]:
    """Read listings from each file's name and lines. Lexicons come last, so that the first rule is a phrase's."""
    layouts = _weight_layouts(texts)
    lexicons, others = list[Listing](), list[tuple[str, Sequence[str], Notation | None, str | None]]()
    for (name, lines), layout in zip(texts, layouts, strict=True):
        if layout:
            others.append((name, lines, None, layout))
        elif (end := bitpar.find_lexicon_line(lines)) is not None:
            lexicons.append(bitpar.list_lexicon(name, enumerate(lines[end + 1 :], end + 2)))
            others.append((name, lines[:end], "bitpar", None))
        elif suffix_of(name) == ".lex" or _is_lexicon(name, lines) or _has_words_first(name, lines, texts):
            lexicons.append(bitpar.list_lexicon(name, enumerate(lines, 1)))
        else:
            others.append((name, lines, notation_by_name(name) or ("nltk" if _is_nltk(lines) else None), None))
    listings = []
    for name, lines, notation, layout in others:
        if layout:
            listings.append(list_weight_last(name, lines, layout))
        elif notation == "nltk":
            listings.append(list_nltk(name, lines))
        elif lexicons and notation != "gr":
            listings.append(bitpar.list_bitpar_rules(name, enumerate(lines, 1)))
        else:
            if notation == "bitpar":
                message = f"{name} has no lexicon beside it, so it is read as a .gr file"
                warnings.warn(message, DeductiveWarning, stacklevel=2)
            listings.append(list_gr(name, lines))
    in_bitpar = [listing for listing in listings + lexicons if listing.notation == "bitpar"]
    for lexicon in lexicons:
        lexicon.is_escaped = any(listing.is_escaped for listing in in_bitpar)
    bitpar.restore_words(in_bitpar)
    return listings + lexicons


def _weight_layouts(texts: Sequence[Text]) -> list[str | None]:
    """For each file whose weights come last, its layout. NLTK's rules and BitPar's lexicons end in weights too."""
    layouts = [weight_layout(lines) for _, lines in texts]
    in_brackets = [k for k, (_, lines) in enumerate(texts) if layouts[k] == BRACKETS and _has_nltk_weights(lines)]
    # In NLTK's notation the words are quoted, though perhaps only in another file.
    if None in layouts or any(has_quoted_word(texts[k][1]) for k in in_brackets):
        for k in in_brackets:
            layouts[k] = None
    for k, (name, lines) in enumerate(texts):
        if layouts[k] == SPACE and _is_lexicon_here(name, lines, texts, any(layouts[:k] + layouts[k + 1 :])):
            layouts[k] = None
    return layouts


def _has_nltk_weights(lines: Sequence[str]) -> bool:
    """Whether the weights are written as NLTK's, and its notation can hold each parent, unlike `PRP$`."""
    rules = [line for line in lines if not line.lstrip().startswith("#")]
    has_other_parents = any(_PARENT_AND_ARROW.match(line) and not RULE.match(line) for line in rules)
    return _is_nltk(lines) and any(map(_NLTK_WEIGHT.search, rules)) and not has_other_parents


def _is_lexicon_here(name: str, lines: Sequence[str], texts: Sequence[Text], has_rules_beside: bool) -> bool:
    """Whether a file that ends its lines in weights is BitPar's lexicon, or has one.

    `owl N 3` would be one, and `N owl 3` a rule with its weight last. The other files tell which field is the tag.
    """
    if bitpar.find_lexicon_line(lines) is not None:
        return True
    is_named = suffix_of(name) == ".lex"
    rows = [fields for fields in map(split_fields, lines) if fields]
    if all(len(fields) == 3 for fields in rows) and not is_named and len(texts) == 1:
        return False
    if all(len(fields) == 3 for fields in rows) and has_rules_beside:
        return _has_words_first(name, lines, texts)
    if any(re.fullmatch(ANY_ARROW, fields[1]) for fields in rows if len(fields) > 2):
        return False
    return is_named or _has_lexicon_lines(lines) or _has_words_first(name, lines, texts)


def _has_words_first(name: str, lines: Sequence[str], texts: Sequence[Text]) -> bool:
    """Whether each line is a word, a tag and a weight, to judge by the symbols that the other files have."""
    firsts, seconds = set(), set()
    for fields in filter(None, map(split_fields, lines)):
        if len(fields) != 3 or not is_number(fields[2]):
            return False
        firsts.add(fields[0])
        seconds.add(fields[1])
    if all(map(is_number, firsts)):
        return False
    symbols = {field for other, text in texts if other != name for line in text for field in split_fields(line)}
    return len(seconds & symbols) > len(firsts & symbols)


def _has_lexicon_lines(lines: Sequence[str]) -> bool:
    return all(bitpar.ENTRY.fullmatch(line) for line in lines if line.strip())


def _is_nltk(lines: Sequence[str]) -> bool:
    first = next((line for line in map(str.strip, lines) if line and line[0] not in "#%"), "")
    return bool(RULE.match(first))


def _is_lexicon(name: str, lines: Sequence[str]) -> bool:
    """Whether a file's lines show it to be BitPar's lexicon. They do not if its every word is a number."""
    if not _has_lexicon_lines(lines):
        return False
    is_lexicon = any(line.strip() and line[0] != "#" and not _WEIGHT_FIRST.match(line) for line in lines)
    if is_lexicon and notation_by_name(name):
        raise GrammarError(f"{name}:1: this is a BitPar lexicon; end the file's name in .lex")
    return is_lexicon

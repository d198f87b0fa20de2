"""Writes a grammar in each notation, such that reading it back gives the same grammar."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from deductive.grammar.formats import escapes
from deductive.grammar.formats.bitpar import LEXICON_LINE
from deductive.grammar.parent_form import is_parent_form
from deductive.grammar.rules import Rules
from deductive.grammar.spelling import quote
from deductive.grammar.start import ROOT_NAMES
from deductive.treebank.labels import plain_name

_NO_TEXT = r"\x00-\x1f\x7f\x85\u2028\u2029\ufeff\ud800-\udfff"
# What a file of fields cannot have in a word, and in a nonterminal.
_IN_FIELD = re.compile(rf"[ {_NO_TEXT}]")
_IN_GR_NAME = re.compile(rf'[ →{_NO_TEXT}]|^"|"$|(?<=-)>')
_IN_BITPAR_NAME = re.compile(rf'[ {_NO_TEXT}]|^"|(?<=-)>')
_IN_NLTK_NAME = re.compile(r"[^\w/^<>-]|^[\^<>-]")
_IN_NLTK_WORD = re.compile(rf"""[{_NO_TEXT}]|"(?=.*')|'(?=.*")""")
_NEEDS_QUOTES = re.compile(r'^#|["^→]|->')


class _Spelled(NamedTuple):
    heading: list[str]
    nonterminals: Sequence[str]
    words: Sequence[str]


def _spelled(rules: Rules, in_names: re.Pattern[str], in_words: re.Pattern[str]) -> _Spelled:
    """Return the symbols as a file can hold them. If any has a character that the patterns match, all are escaped."""
    groups = (rules.nonterminals, in_names), (rules.terminals, in_words)
    if not any("" in symbols or any(map(unfit.search, symbols)) for symbols, unfit in groups):
        return _Spelled([], rules.nonterminals, rules.terminals)
    return _Spelled([escapes.HEADING], *([escapes.escaped(s, unfit) for s in symbols] for symbols, unfit in groups))


def _rows(rules: Rules, symbols: Sequence[str]) -> Iterator[tuple[float, str, list[str]]]:
    children = [*map(symbols.__getitem__, rules.children.tolist())]
    rows = (column.tolist() for column in (rules.weights, rules.parents, rules.offsets, rules.lengths))
    for weight, parent, first, length in zip(*rows, strict=True):
        yield weight, symbols[parent], children[first : first + length]


def _number(weight: float) -> str:
    return repr(weight).removesuffix(".0")


def _decimal(weight: float) -> str:
    """Format a weight without an exponent, which NLTK cannot read."""
    return text if "e" not in (text := repr(weight)) else np.format_float_positional(weight, trim="0")


def _seems_parent_form(rules: Rules) -> bool:
    used = np.unique(rules.children[rules.children < len(rules.nonterminals)]).tolist()
    return is_parent_form({*rules.nonterminals}, {rules.nonterminals[k] for k in used})


def gr_lines(rules: Rules, start: str, parent_form: bool, quotes_all: bool) -> Iterator[str]:
    """Yield the lines of a `.gr` file.

    A nonterminal that has no rules gets one of weight zero, or it would be read as a word.
    """
    unfit = _IN_GR_NAME.pattern
    if not parent_form and _seems_parent_form(rules):
        unfit += r"|\^"
    # `1 . .` would be a tag over a word.
    loops = rules.parents[rules.lengths == 1]
    loops = loops[loops == rules.children[rules.offsets[rules.lengths == 1]]].tolist()
    if any(not any(map(str.isalpha, rules.nonterminals[k])) for k in loops):
        unfit += r"|^[\W\d_](?=[\W\d_]*$)"
    # The Penn tag is no comment, unless a word without quotes follows it.
    quotes_all |= "#" in rules.nonterminals
    heading, names, words = _spelled(rules, re.compile(unfit), _IN_FIELD)
    taken = {*names, *map(plain_name, names)}
    words = [quote(w) if quotes_all or w in taken or _NEEDS_QUOTES.search(w) else w for w in words]
    yield from (*heading, f"%start {names[rules.nonterminals.index(start)]}")
    for weight, parent, children in _rows(rules, [*names, *words]):
        yield "\t".join((_number(weight), parent, " ".join(children))).rstrip("\t")
    yield from (f"0\t{names[symbol]}" for symbol in np.flatnonzero(~rules.has_rules).tolist())


def nltk_lines(rules: Rules, start: str) -> Iterator[str]:
    """Yield the lines of a grammar in NLTK's notation."""
    heading, names, words = _spelled(rules, _IN_NLTK_NAME, _IN_NLTK_WORD)
    quoted = (f'"{word}"' if "'" in word else f"'{word}'" for word in words)
    yield from (*heading, f"%start {names[rules.nonterminals.index(start)]}")
    for weight, parent, children in _rows(rules, [*names, *quoted]):
        yield " ".join([parent, "->", *children, f"[{_decimal(weight)}]"])


def bitpar_lines(rules: Rules, start: str) -> Iterator[str]:
    """The rules, the start symbol's first; `LEXICON_LINE`; and the lexicon."""
    heading, names, words = _spelled(rules, _IN_BITPAR_NAME, _IN_FIELD)
    first, word_of = names[rules.nonterminals.index(start)], dict(zip(map(quote, words), words, strict=True))
    phrases, lexicon = [], {word: dict[str, float]() for word in words}
    for weight, parent, children in _rows(rules, [*names, *word_of]):
        if len(children) == 1 and children[0] in word_of:
            lexicon[word_of[children[0]]][parent] = weight
            continue
        phrases.append((parent, "\t".join([_number(weight), parent, *children])))
        for tag in filter(word_of.__contains__, children):
            lexicon[word_of[tag]][tag] = 1.0
    phrases.sort(key=lambda entry: entry[0] != first)
    is_plain = bool(phrases) and phrases[0][0] == first and {*ROOT_NAMES} & {*names} <= {first}
    yield from heading
    if not is_plain:
        yield f"%start {first}"
    yield from (line for _, line in phrases)
    yield LEXICON_LINE
    for word, tags in lexicon.items():
        if tags:
            yield "\t".join([word, *(f"{tag} {_number(weight)}" for tag, weight in tags.items())])

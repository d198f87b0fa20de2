"""Finds where the sentences of an English paragraph end.

The hard case, a full stop that may belong to an abbreviation, goes to Punkt (Kiss and Strunk 2006) in the `nupunkt`
library. The rules here deal with the other marks, and with quotation marks and brackets.
"""

import unicodedata
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import regex


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# What may stand after the mark that ends a sentence: a quotation mark, a bracket, the end of emphasis, or a footnote.
CLOSER = r"""(?:["'”’»)\]}」』）_*\p{No}\p{Cf}]|\[\d[\d,–-]*+\])"""
_CANDIDATE = regex.compile(
    rf"""
    (?<![.?!…]) (?P<marks> [.?!…]++ (?:\ \.(?!\S))*+ ) {CLOSER}*+ (?!\S)
  | (?P<marks> [。？！]++ ) {CLOSER}*+
    """,
    regex.VERBOSE,
)
# In text that is tokenized already, these stand apart from the mark that they follow.
_DETACHED_CLOSER = regex.compile(r"""\s++(''|-R[RSC]B-|["'”’»)\]}]++)(?!\S)""")
_WORD_BEFORE = regex.compile(r"(?r)[\w°][\w.&'’]{0,40}")
_WORD_AFTER = regex.compile(r"""[\s"'`“‘«(\[{¿¡_*\p{Cf}]*+(\w{1,40}|\S)""")
# The rest of a sentence such as: "Why?" Ann asked.
_REPORTING_CLAUSE = regex.compile(
    r"\s++(?:\p{Lu}[\w.]*+\s++){1,3}(?:said|says|asked|asks|cried|shouted|replied|exclaimed|wondered)\s*+[.,]"
)
_LIST_NUMBER = regex.compile(r"(?:\d{1,2}(?:\.\d{1,2})*+|[a-zA-H]|[ivx]{1,4}|[IVX]{1,4})")
_DOTS = regex.compile(r"[\s.…]*+")
_DOTTED_LETTERS = regex.compile(r"(?:\p{L}{1,2}\.)++\p{L}{1,2}")
# Names that are written with an exclamation mark.
_NAMES_WITH_MARK = _words("Yahoo Jeopardy")
# Punkt's list has many ordinary words that are abbreviations in legal text alone, such as "call" and "week".
# So a word in lower case counts as an abbreviation before a capital only if it is one of these,
_LOWER_CASE_ABBREVIATIONS = _words("al approx ca cf dr etc mr mrs ms prof viz vs")
# and before another word in lower case only if it has no vowel or is one of these.
_SHORTENINGS = _words("abbr assoc avg co corp dept esp est ibid inc incl max min misc oz resp sec seq var yr")
# These are abbreviations before a number, as in "No. 5", and words elsewhere.
_BEFORE_NUMBERS = _words("ch chap chr def eq ext lem no nos para pp prop ref refs sec sect tab thm vol")
# Punkt lists these too, but with a capital they are usually a whole sentence.
_REPLIES = _words("ah no ok okay thanks yep yes")
# Punkt takes any capitalized word after an initial for a name, but these are none.
_SENTENCE_OPENERS = _words("But He It She That The There These They This We You")
# A sentence does not end in one of these, and Punkt does not know that.
_TITLES = _words(
    "adm capt cmdr col cpl drs figs fr gen gov hon lt maj messrs mlle mme msgr mt mx pres profs pvt rep reps rev sen "
    "sens sgt supt"
)


@cache
def _punkt() -> Any:
    import nupunkt

    return nupunkt.load("default")


@cache
def _abbreviations() -> frozenset[str]:
    known: frozenset[str] = _punkt().abbreviations
    return known | _LOWER_CASE_ABBREVIATIONS | _TITLES


def is_abbreviation(word: str) -> bool:
    """Whether a full stop after this word is likely to be part of it, as in `Inc.`, `U.S.` and `etc.`"""
    word = unicodedata.normalize("NFC", word)
    if _DOTTED_LETTERS.fullmatch(word):
        return True
    if len(word) == 1:
        return word.isalpha() and word != "I"
    if word.islower():
        return word in _LOWER_CASE_ABBREVIATIONS
    return word.lower() not in _REPLIES and word.lower() in _abbreviations()


def sentence_offsets(paragraph: str) -> list[tuple[int, int]]:
    """Where each sentence starts and ends, without the white space around it."""
    starts, quotes, counted_to = [_after_spaces(paragraph, 0)], 0, 0
    for candidate in _CANDIDATE.finditer(paragraph):
        end = candidate.end()
        if end <= starts[-1]:
            continue
        quotes += paragraph.count('"', counted_to, end)
        while closer := _DETACHED_CLOSER.match(paragraph, end):
            if closer[1] == "'" or (closer[1] == '"' and quotes % 2 == 0):
                break  # this one opens the next sentence
            quotes += closer[1].count('"')
            end = closer.end()
        counted_to = end
        if _ends_sentence(paragraph, starts[-1], candidate, end):
            starts.append(_after_spaces(paragraph, end))
    texts = (paragraph[start:end].rstrip() for start, end in pairwise([*starts, len(paragraph)]))
    return [(start, start + len(text)) for start, text in zip(starts, texts, strict=True) if text]


def _after_spaces(text: str, position: int) -> int:
    while position < len(text) and text[position].isspace():
        position += 1
    return position


def _ends_sentence(text: str, sentence_start: int, candidate: regex.Match[str], end: int) -> bool:
    """Whether a new sentence begins at `end`, which is after the candidate and all that closes with it."""
    if not (found := _WORD_AFTER.match(text, end)):
        return False
    marks, following = candidate["marks"], found[1]
    if following[0] in ",;:.?!)]}—–" or text.startswith("--", found.start(1)):
        return False
    if marks[0] in "。？！":
        return True
    before = _WORD_BEFORE.match(text, sentence_start, candidate.start())
    word, is_closed = before[0] if before else "", end > candidate.end("marks")
    if marks != "." or is_closed:
        if following.islower() or (is_closed and marks[-1] in "?!" and _REPORTING_CLAUSE.match(text, end)):
            return False
        if marks[-1] in "?!":
            return word not in _NAMES_WITH_MARK
        if marks != ".":
            return following[0].isupper() and following != "I" and not _DOTS.fullmatch(text, sentence_start, end)
    if not word:
        return True
    if _LIST_NUMBER.fullmatch(text, sentence_start, candidate.start()):
        return False
    return _full_stop_ends_sentence(unicodedata.normalize("NFC", word), unicodedata.normalize("NFC", following))


@lru_cache(maxsize=1 << 12)
def _full_stop_ends_sentence(word: str, following: str) -> bool:
    """Whether the full stop in `word. following` ends a sentence."""
    is_listed = word.lower() in _abbreviations()
    if any(map(str.isdigit, following)) and word.lower() in _BEFORE_NUMBERS:
        return False
    if word.islower() and following.islower() and not is_abbreviation(word):
        return not (word in _SHORTENINGS or (is_listed and set(word).isdisjoint("aeiouy")))
    if not following[0].isupper():
        return not (is_listed or is_abbreviation(word))
    if not is_abbreviation(word):
        return True
    if word.lower() in _TITLES:
        return False
    if following in _SENTENCE_OPENERS:
        return True
    # Punkt takes an abbreviation that it does not know for a sentence's last word, so one that it knows stands in.
    known = word if word.lower() in _punkt().abbreviations else "U.S"
    return bool(_punkt().text_contains_sentbreak(f"{known}. {following}"))

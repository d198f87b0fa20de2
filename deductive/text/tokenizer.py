"""Cuts one English sentence into tokens, as the treebanks of the bundled model do.

The tokenizer never rewrites its input. It reports where each token starts and ends, and its last pattern takes any
character at all, so nothing but white space can fall between two tokens.
"""

from collections.abc import Sequence

import regex

from deductive._util.limits import LONGEST_TOKEN
from deductive.text.splitter import CLOSER, is_abbreviation

# A word begins with a letter or a digit. Accents, soft hyphens and other invisible characters stay inside it.
_FIRST_LETTER = r"[\p{L}\p{M}\p{N}]"
_LETTER = r"[\p{L}\p{M}\p{N}\p{Cf}]"
_NOT_IN_A_WORD = rf"(?!\p{{Cf}}*+{_FIRST_LETTER})"
_APOSTROPHE = r"['’‘ʼ´＇]"
_CLITIC = rf"(?:n{_APOSTROPHE}t|{_APOSTROPHE}(?:s|m|d|re|ve|ll)){_NOT_IN_A_WORD}"
_STEM = rf"(?={_FIRST_LETTER})(?:(?!{_CLITIC}){_LETTER})++"
_PREFIXES = "e|non|co|re|pre|post|anti|multi|semi|sub|ex|inter|intra|pro|cross|mid|pan|counter|uh|um"

# At each place, the first alternative that matches is the token.
_TOKEN = regex.compile(
    rf"""
    \p{{Cf}}*+ (?:
        (?:
            (?:(?:https?|ftp|file)://|www\.) (?:[^\s<>"“”()\[\]]|\([^\s()]*+\))+ (?<![.,;:!?'’])  # a web address
          | \w[\w.+-]{{0,63}}+ @ [\w-]++ (?:\.[\w-]++)++                                          # an e-mail address
          | -[LR][RSC]B-                                                            # a bracket as treebanks spell it
          | {_CLITIC}
          | (?: can(?=not\b) | gon(?=na\b) | wan(?=na\b) | got(?=ta\b) )
          | (?<!{_LETTER}) {_APOSTROPHE} (?:\d\ds?|em|til|tis|twas|cause|n{_APOSTROPHE}) {_NOT_IN_A_WORD}  # '90s
          | [a-z]{{1,3}} & [a-z]{{1,3}} {_NOT_IN_A_WORD}                                          # AT&T
          | [a-z] (?:\+\+|\#) {_NOT_IN_A_WORD}                                                    # C++, F#
          | __ [a-z]++ __                                                                         # __init__
          | ° [CFK] {_NOT_IN_A_WORD}
          | (?<!\S) [:;]-?[()DP] (?!\S)                                                           # a smiley
          | [\#*0-9] \uFE0F? \u20E3                                                                # a keycap emoji
        )
      | (?P<word>
            (?: (?<!\S)[\#@](?=\p{{L}}) | (?<![^\s(\[=<>])\. | (?:{_PREFIXES})[-‐‑] )?  # #tag, .5, .NET, non-stop
            {_STEM}
            (?:
                (?: \.(?!\p{{No}}) | _++ | (?!{_CLITIC}){_APOSTROPHE}(?=\p{{L}})
                  | (?<=\d)[:/⁄](?=\d) | (?<=\d),(?=\d{{3}}(?!\d)) )
                {_STEM}                                                       # U.S, 3.5, O'Brien, 5:30, 3/4, 1,000
            )*+
        )
      | `` | '' | -{{2,}}+ | \.{{2,}}+ | [?!]++ | \*++ | _++
      | \X                                            # any other character with its marks, such as a whole emoji
    ) \p{{Cf}}*+
    | \p{{Cf}}++
    """,
    regex.VERBOSE | regex.IGNORECASE,
)
_WORD = regex.compile(r"\S+")
_FULL_STOP = regex.compile(r"\.(?!\.)")
_ONLY_CLOSERS = regex.compile(rf"(?:\s|{CLOSER})*+")


def word_offsets(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Where each run of characters without white space starts and ends, within `text[start:end]`."""
    return [word.span() for word in _WORD.finditer(text, start, end)]


def token_offsets(text: str, words: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Where each token starts and ends, given the `word_offsets` of one sentence."""
    offsets = []
    for position, word_end in words:
        if word_end - position > LONGEST_TOKEN:
            offsets.append((position, word_end))  # the parser refuses it, so no time is spent on it
            continue
        while position < word_end:
            token = _TOKEN.match(text, position, word_end)
            assert token is not None
            token_end = token.end()
            if token["word"] and _has_own_full_stop(token["word"], text, token_end, words[-1][1]):
                token_end += 1
            offsets.append((position, token_end))
            position = token_end
    return offsets


def _has_own_full_stop(word: str, text: str, word_end: int, sentence_end: int) -> bool:
    """Whether a full stop follows the word and is part of it, as in `Dr. Lee`. One that ends the sentence is not."""
    if not _FULL_STOP.match(text, word_end, sentence_end):
        return False
    if _ONLY_CLOSERS.fullmatch(text, word_end + 1, sentence_end):
        return "." in word and is_abbreviation(word)
    return text[word_end + 1].isspace() or is_abbreviation(word)

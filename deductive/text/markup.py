"""Tags, alternatives and brackets, as they are typed in a line."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from attrs import evolve, frozen

from deductive.errors import InputError
from deductive.text.passage import Offsets, Passage
from deductive.text.sentences import Constrained, Span, Tagged, Token

_OPENING = re.compile(r"\[(!?)([^\[\]]*)")
_WEIGHTED = re.compile(r"(.+):([\d.]+(?:[eE][+-]?\d+)?)")


def word_within(marked: str, word: str, start: int) -> Offsets:
    """The offsets of `word` in a token such as `dog/N` or `their:0.6|there:0.4`, which is at `start`."""
    found = re.search(rf"(?<![^|]){re.escape(word)}(?![^:|/])", marked)
    begin, end = found.span() if found else (0, len(marked))
    return start + begin, start + end


class _Bracket(NamedTuple):
    """A pair of brackets, by the offsets of the opening one and of the closing one."""

    start: int
    end: int
    label: str | None
    forbids: bool


@frozen(kw_only=True)
class Markup:
    """Which marks a line may have, and how the rest of it is cut into tokens.

    Attributes:
        tagged: `dog/N` is a word with its tag.
        alternatives: `their:0.6|there:0.4` is one token. Without a number, a weight is 1.
        brackets: `[NP the dog ]` and `[ the dog ]` must be constituents; `[!NP … ]` and `[! … ]` must not.
        require, forbid: spans for every line.
        tokenize: whether a line is running text. With tags or alternatives it never is.
        max_length: longer sentences will be refused, and are not tokenized.
    """

    tagged: bool = False
    alternatives: bool = False
    brackets: bool = False
    require: Sequence[Span] = ()
    forbid: Sequence[Span] = ()
    tokenize: bool = False
    max_length: int | None = None

    def read(self, text: str, start: int = 0, is_one_sentence: bool = False) -> Passage | Constrained:
        """The tokens and constraints of a line, or of a sentence of prose that is at `start` in its file."""
        bare, brackets = _without_brackets(text) if self.brackets else (text, [])
        has_marked_tokens = self.tagged or self.alternatives
        tokenize = self.tokenize and not has_marked_tokens
        passage = Passage.of(bare, tokenize, start=start, is_one_sentence=is_one_sentence, max_length=self.max_length)
        if not (has_marked_tokens or brackets or self.require or self.forbid) or not passage.tokens:
            return passage
        places = tuple((begin - start, end - start) for begin, end in passage.offsets)
        tokens = tuple(map(self._token, passage.tokens)) if has_marked_tokens else passage.tokens
        require, forbid, starts = list(self.require), list(self.forbid), [begin for begin, _ in places]
        for bracket in brackets:
            span = Span(bisect_left(starts, bracket.start), bisect_left(starts, bracket.end), bracket.label)
            if span.start == span.end:
                raise InputError(
                    f"[{'!' if bracket.forbids else ''}{bracket.label or ''} ] holds no token; "
                    "put a space after the bracket and its label"
                )
            (forbid if bracket.forbids else require).append(span)
        return Constrained(evolve(passage, text=text, tokens=tokens, places=places), require=require, forbid=forbid)

    def _word(self, text: str) -> str | Tagged:
        word, _, tag = text.rpartition("/")
        return Tagged(word, tag) if self.tagged and word and tag else text

    def _token(self, text: str) -> Token:
        if not self.alternatives or len(parts := text.split("|")) == 1 or not all(parts):
            return self._word(text)
        weights: dict[str | Tagged, float] = {}
        for part in parts:
            written, number = found.groups() if (found := _WEIGHTED.fullmatch(part)) else (part, "1")
            try:
                weight = float(number)
            except ValueError:
                weight = math.inf
            if weight == math.inf or re.search(r":(-|\d+,)[\d.]+$", part):
                raise InputError(f"in {text}, a weight must be a finite number of 0 or more, as in their:0.6|there:0.4")
            weights[self._word(written)] = weights.get(self._word(written), 0) + weight
        return weights


def _without_brackets(text: str) -> tuple[str, list[_Bracket]]:
    """The text with spaces in place of its brackets, so that the words keep their offsets; and the brackets."""
    fields = Passage.of(text, tokenize=False)
    characters, opened, brackets = list(text), list[tuple[int, re.Match[str]]](), []
    for field, (start, end) in zip(fields.tokens, fields.offsets, strict=True):
        if opening := _OPENING.fullmatch(field):
            opened.append((start, opening))
        elif field == "]":
            if not opened:
                raise InputError('this ] closes no bracket; if it is a word, write "]" or -RSB-')
            first, opening = opened.pop()
            brackets.append(_Bracket(first, start, opening[2] or None, opening[1] == "!"))
        else:
            continue
        characters[start:end] = " " * (end - start)
    if opened:
        raise InputError(f"{opened[-1][1][0]} is never closed; a ] stands between spaces, as in [NP the dog ]")
    return "".join(characters), brackets

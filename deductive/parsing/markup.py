"""Tags, alternatives and brackets, as they are typed in a line."""

import math
import re
from collections.abc import Callable, Sequence

from attrs import frozen

from deductive.errors import InputError
from deductive.files import split_fields
from deductive.parsing.sentences import Constrained, Span, Tagged, Token

_OPENING = re.compile(r"\[(!?)([^\[\]]*)")
_WEIGHTED = re.compile(r"(.+):([\d.]+(?:[eE][+-]?\d+)?)")


@frozen(kw_only=True)
class Markup:
    """Attributes:
    tagged: `dog/N` is a word with its tag.
    alternatives: `their:0.6|there:0.4` is one token. Without a number, a weight is 1.
    brackets: `[NP the dog ]` and `[ the dog ]` must be constituents; `[!NP … ]` and `[! … ]` must not.
    require, forbid: spans for every sentence.
    split: takes a word apart into tokens, if there are neither tags nor alternatives.
    """

    tagged: bool = False
    alternatives: bool = False
    brackets: bool = False
    require: Sequence[Span] = ()
    forbid: Sequence[Span] = ()
    split: Callable[[str], Sequence[str]] = split_fields

    def read(self, line: str) -> Constrained:
        tokens: list[Token] = []
        opened: list[tuple[int, str, str]] = []
        spans = {"": list(self.require), "!": list(self.forbid)}
        for text in split_fields(line):
            if self.brackets and (opening := _OPENING.fullmatch(text)):
                opened.append((len(tokens), opening[1], opening[2]))
            elif self.brackets and text == "]":
                if not opened:
                    raise InputError('this ] closes no bracket; if it is a word, write "]" or -RSB-')
                start, mark, label = opened.pop()
                if start == len(tokens):
                    raise InputError(f"[{mark}{label} ] holds no token; put a space after the bracket and its label")
                spans[mark].append(Span(start, len(tokens), label or None))
            else:
                tokens += [self._token(text)] if self.tagged or self.alternatives else self.split(text)
        if opened:
            raise InputError(
                f"[{''.join(opened[-1][1:])} is never closed; a ] stands between spaces, as in [NP the dog ]"
            )
        return Constrained(tokens, require=spans[""], forbid=spans["!"]) if tokens else Constrained(())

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

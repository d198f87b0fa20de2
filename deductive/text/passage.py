"""A line or a sentence as it was typed, with its tokens and where they stand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from attrs import define

from deductive._util.files import split_fields

# Where something starts and ends, in characters: `text[start:end]` is that thing.
Offsets = tuple[int, int]


@define(unsafe_hash=True)
class Passage(Sequence[Any]):
    """Tokens that remember the text that they came from. It can be given wherever a list of tokens can.

    Treat it as immutable. (One is made for each sentence that is parsed, and a frozen class is slower to build.)

    Attributes:
        text: the characters, as they were typed.
        tokens: pieces of the text, in order. With markup, a token may be `Tagged` or a dict of alternatives.
        start: the offset of `text` in the file or string that it is part of.
        places: each token's offsets in `text`. None if white space alone separates the tokens.
        breaks: the index of the first token of each sentence but the first.
        refusal: why the text is not to be parsed, if it is damaged.
    """

    text: str
    tokens: tuple[Any, ...]
    start: int = 0
    places: tuple[Offsets, ...] | None = None
    breaks: tuple[int, ...] = ()
    refusal: str | None = None

    @classmethod
    def of(
        cls, text: str, tokenize: bool, *, start: int = 0, is_one_sentence: bool = False, max_length: int | None = None
    ) -> Passage:
        """Take `text` for running English text if `tokenize` is set, and otherwise split it at spaces and tabs.

        A sentence of more than `max_length` words will be refused, so no time is spent on its tokens.
        """
        if not tokenize:
            return cls(text, tuple(split_fields(text)), start)
        from deductive.text.splitter import sentence_offsets
        from deductive.text.tokenizer import token_offsets, word_offsets

        places: list[Offsets] = []
        firsts = []
        for sentence in [(0, len(text))] if is_one_sentence else sentence_offsets(text):
            firsts.append(len(places))
            words = word_offsets(text, *sentence)
            places += words if max_length is not None and len(words) > max_length else token_offsets(text, words)
        return cls(text, tuple(text[begin:end] for begin, end in places), start, tuple(places), tuple(firsts[1:]))

    @property
    def offsets(self) -> tuple[Offsets, ...]:
        """Each token's offsets in the whole file or string."""
        return tuple((self.start + begin, self.start + end) for begin, end in self.places or self._found_places())

    def _found_places(self) -> Iterator[Offsets]:
        end = 0
        for token in self.tokens:
            begin = self.text.index(token, end)
            end = begin + len(token)
            yield begin, end

    def at(self, offsets: Offsets) -> str:
        """The text at these offsets of the whole file or string."""
        return self.text[offsets[0] - self.start : offsets[1] - self.start]

    def cut(self, breaks: Sequence[int]) -> list[Passage]:
        """The pieces that begin at the first token and at each of these."""
        offsets, pieces = self.offsets, []
        for first, end in pairwise([0, *breaks, len(self.tokens)]):
            start, stop = offsets[first][0], offsets[end - 1][1]
            places = tuple((begin - start, finish - start) for begin, finish in offsets[first:end])
            pieces.append(Passage(self.at((start, stop)), self.tokens[first:end], start, places))
        return pieces

    def __len__(self) -> int:
        return len(self.tokens)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tokens)

    def __getitem__(self, index: Any) -> Any:
        return self.tokens[index]

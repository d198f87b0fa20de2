"""How well a grammar predicts sentences, with all of each one's parses summed."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from attrs import define

from deductive.grammar import Grammar
from deductive.parser.parser import Parser
from deductive.text.sentences import Sentence


def _power(bits: float) -> float:
    return math.inf if bits >= 1024 else float(2**bits)


@define
class Perplexity:
    """Without words, its figures are NaN.

    Attributes:
        words: all the tokens, with no end marker.
        unparsed: the sentences that have no parse or are past a limit.
        parsed_words, log_probability: of the others.
    """

    sentences: int = 0
    words: int = 0
    unparsed: int = 0
    parsed_words: int = 0
    log_probability: float = 0.0

    def add(self, words: int, log_probability: float) -> Perplexity:
        """Takes in one more sentence."""
        self.sentences, self.words = self.sentences + 1, self.words + words
        if log_probability == -math.inf:
            self.unparsed += 1
        else:
            self.parsed_words += words
            self.log_probability += log_probability
        return self

    @property
    def cross_entropy_parsed(self) -> float:
        return 0.0 - self.log_probability / math.log(2) / self.parsed_words if self.parsed_words else math.nan

    @property
    def cross_entropy(self) -> float:
        """In bits a word."""
        return math.inf if self.unparsed else self.cross_entropy_parsed

    @property
    def perplexity(self) -> float:
        return _power(self.cross_entropy)

    @property
    def perplexity_parsed(self) -> float:
        return _power(self.cross_entropy_parsed)


def perplexity(grammar: Grammar, sentences: Iterable[Sentence], jobs: int | None = None, **settings: Any) -> Perplexity:
    """Blank sentences are skipped. The `settings` go to `Parser`."""
    total = Perplexity()
    for parse in Parser(grammar, semiring="inside", **settings).parse_all(sentences, jobs):
        if parse.tokens:
            total.add(len(parse.tokens), parse.value)
    return total

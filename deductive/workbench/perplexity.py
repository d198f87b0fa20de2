"""Measures how well a grammar predicts sentences, with each sentence's probability summed over its parses."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from attrs import define

from deductive.grammar import Grammar
from deductive.parser.parser import Parser
from deductive.text.sentences import Sentence


def _power(bits: float) -> float:
    """Two to the power of `bits`, or infinity where that would overflow."""
    return math.inf if bits >= 1024 else float(2**bits)


@define
class Perplexity:
    """The totals for a corpus, and the perplexity and cross-entropy that follow from them.

    The figures are NaN if there are no words to average over.

    Attributes:
        sentences: The number of sentences.
        words: The number of tokens in them. No end marker is counted.
        unparsed: The number of sentences that have no parse or are past a limit.
        parsed_words: The number of tokens in the other sentences.
        log_probability: The natural logarithm of the probability of those other sentences together.
    """

    sentences: int = 0
    words: int = 0
    unparsed: int = 0
    parsed_words: int = 0
    log_probability: float = 0.0

    def add(self, words: int, log_probability: float) -> Perplexity:
        """Count one more sentence, and return this object.

        Args:
            words: The sentence's number of tokens.
            log_probability: The natural logarithm of its probability, which is minus infinity if it has no parse.
        """
        self.sentences, self.words = self.sentences + 1, self.words + words
        if log_probability == -math.inf:
            self.unparsed += 1
        else:
            self.parsed_words += words
            self.log_probability += log_probability
        return self

    @property
    def cross_entropy_parsed(self) -> float:
        """The cross-entropy of the sentences that have a parse, in bits per word."""
        return 0.0 - self.log_probability / math.log(2) / self.parsed_words if self.parsed_words else math.nan

    @property
    def cross_entropy(self) -> float:
        """The cross-entropy in bits per word. It is infinite if any sentence has no parse."""
        return math.inf if self.unparsed else self.cross_entropy_parsed

    @property
    def perplexity(self) -> float:
        """The perplexity per word. It is infinite if any sentence has no parse."""
        return _power(self.cross_entropy)

    @property
    def perplexity_parsed(self) -> float:
        """The perplexity per word of the sentences that have a parse."""
        return _power(self.cross_entropy_parsed)


def perplexity(grammar: Grammar, sentences: Iterable[Sentence], jobs: int | None = None, **settings: Any) -> Perplexity:
    """Measure the perplexity of sentences under a grammar, summing over all the parses of each.

    Args:
        grammar: The grammar or model.
        sentences: The sentences, in any form that `Parser.parse` takes. Blank ones are skipped.
        jobs: How many threads to use. The default is one for each core.
        **settings: Arguments for `Parser`, such as `strategy` or `max_length`. The semiring is always `inside`.

    Returns:
        The totals for all the sentences, with their `perplexity` and `cross_entropy`.
    """
    total = Perplexity()
    for parse in Parser(grammar, semiring="inside", **settings).parse_all(sentences, jobs):
        if parse.tokens:
            total.add(len(parse.tokens), parse.value)
    return total

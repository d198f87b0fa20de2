"""Prefix probabilities: each token's surprisal, and the distribution of the next one."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise, tee
from operator import itemgetter

import numpy as np
from attrs import frozen

from deductive.engine.backend import Columns
from deductive.engine.solver import Solver
from deductive.errors import InputError, LimitError
from deductive.grammar import Grammar
from deductive.grammar.signatures import is_signature
from deductive.limits import DEFAULT_MAX_LENGTH
from deductive.logic import Item
from deductive.parser import as_grammar
from deductive.parsing.lookup import check_length
from deductive.systems.earley import prefix, prefixes, wanted
from deductive.systems.feeds import Feed
from deductive.systems.totals import conditioned

END = "</s>"
Sentence = Sequence[str] | str


@frozen
class Surprisals:
    """Attributes:
    bits: for each token, and then for the end: -log2 of its probability given those before it. An impossible
        one has infinity, and those after it NaN.
    unknown: for each token, whether the grammar lacks it. A model then gives the bits of its class.
    refusal: why there are no bits, if the sentence is past a limit.
    """

    tokens: tuple[str, ...]
    bits: tuple[float, ...]
    unknown: tuple[bool, ...]
    refusal: str | None = None


class PrefixParser:
    """A grammar as a language model. Probabilities are conditional on the derivation ending."""

    def __init__(
        self, grammar: Grammar | None = None, *, max_length: int = DEFAULT_MAX_LENGTH, tokenize: bool | None = None
    ) -> None:
        self.grammar, self.max_length = as_grammar(grammar, tokenize), max_length
        feed = Feed(conditioned(self.grammar), prefixes, weighs_predictions=True)
        inputs, labels = feed.fixed(prunes=False, uses_estimate=False)
        self.solver = Solver(prefixes, inputs, semiring="inside", labels=labels)
        self._lexical = feed.tables["lexical"]
        symbols, self._words = (labels[sort] for sort in prefixes.relations["lexical"].sorts)  # type: ignore[index]
        self._numbers = {label: number for number, label in enumerate(symbols)}

    def surprisals(self, sentence: Sentence) -> Surprisals:
        return next(self.surprisals_all([sentence], jobs=1))

    def surprisals_all(self, sentences: Iterable[Sentence], jobs: int | None = None) -> Iterator[Surprisals]:
        """Lazily and in order, on `jobs` threads (all cores)."""
        if isinstance(sentences, str):
            raise InputError("surprisals_all takes many sentences; give one string to surprisals")
        split = (tuple(self.grammar.tokens_of(own) if isinstance(own, str) else own) for own in sentences)
        mine, ahead = tee((tokens, [*map(self.grammar.terminal_for, tokens)]) for tokens in split)
        problems = (
            {"word": words, "length": len(words)} if len(words) <= self.max_length else None for _, words in ahead
        )
        for (tokens, words), found in zip(mine, self.solver.tabulate(prefix, problems, jobs), strict=True):
            unknown = tuple(word is None or (bool(self.grammar.trained) and is_signature(word)) for word in words)
            try:
                check_length(len(tokens), self.max_length)
                if not isinstance(found, Columns):
                    raise found or AssertionError
            except LimitError as error:
                yield Surprisals(tokens, (), unknown, str(error))
                continue
            logs = [0.0] + [-math.inf] * (len(tokens) + 1)
            for (extent,), end, value in zip(found.labels, found.positions[0].tolist(), found.values, strict=True):
                if extent == "begun" or end == len(tokens):
                    logs[end + (extent == "whole")] = value
            yield Surprisals(tokens, tuple(_bits(*pair) for pair in pairwise(logs)), unknown)

    def start(self) -> Prefix:
        """The empty prefix, to be fed a token at a time."""
        return Prefix(self)

    def _next_words(self, predictions: dict[Hashable, float]) -> dict[str | None, float]:
        forward = np.full(len(self._numbers), -np.inf)
        forward[[self._numbers[label] for label in predictions]] = list(predictions.values())
        tags, words = self._lexical.columns.T
        chances = np.bincount(words, np.exp(forward[tags] + self._lexical.log_weights))
        order = np.flatnonzero(chances)
        return {
            str(self._words[word]): chance for word, chance in zip(order.tolist(), chances[order].tolist(), strict=True)
        }


class Prefix:
    """The tokens so far. Each new one costs only its own column of the chart.

    Attributes:
        log_probability: the natural logarithm of the chance that a sentence begins with these tokens.
    """

    def __init__(self, parser: PrefixParser) -> None:
        self._parser, self._chart = parser, parser.solver.start()
        self.tokens: list[str] = []
        self.log_probability = 0.0

    def feed(self, token: str) -> float:
        """Returns the token's surprisal in bits."""
        position, before = len(self.tokens), self.log_probability
        check_length(position + 1, self._parser.max_length)
        self._chart.add(word={(self._parser.grammar.terminal_for(token), position, position + 1)})
        self.tokens.append(token)
        self.log_probability = self._latest("begun")
        return _bits(before, self.log_probability)

    def _latest(self, extent: str) -> float:
        found: float = self._chart.items(prefix, latest=True).get(Item(prefix, (extent, len(self.tokens))), -math.inf)
        return found

    @property
    def end_probability(self) -> float:
        """The chance that the sentence ends here."""
        whole = self._latest("whole")
        return math.exp(whole - self.log_probability) if whole > -math.inf else 0.0

    def next_tokens(self) -> dict[str | None, float]:
        """The chance of each word that can come next, likeliest first, and that of the end.

        The end is "</s>", or None if the grammar has such a word. After an impossible token there is nothing.
        """
        items = self._chart.items(wanted, latest=True)
        chances = self._parser._next_words(
            {item.fields[0]: value - self.log_probability for item, value in items.items()}
        )
        if self.end_probability:
            chances[None if self._parser.grammar.terminal_for(END) else END] = self.end_probability
        return dict(sorted(chances.items(), key=itemgetter(1), reverse=True))


def _bits(before: float, after: float) -> float:
    """Rounding cannot make it negative."""
    return math.nan if before == -math.inf else max(0.0, (before - after) / math.log(2))

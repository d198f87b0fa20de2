"""Prefix probabilities: each token's surprisal, and the distribution of the next one."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice, pairwise, tee
from operator import itemgetter
from typing import Any

import numpy as np
from attrs import field, frozen

from deductive._util.limits import DEFAULT_MAX_LENGTH
from deductive.engine.backend.interface import Columns
from deductive.engine.jit.compiling import can_compile
from deductive.engine.solver.solver import Solver
from deductive.errors import InputError, LimitError
from deductive.grammar import Grammar
from deductive.grammar.compiled import CompiledGrammar
from deductive.grammar.signatures import is_signature
from deductive.parser.joining import reason_for_line
from deductive.parser.lookup import check_length, tokenized
from deductive.parser.parser import as_grammar
from deductive.parser.totals import conditioned
from deductive.systems.corners import corners, left_corners
from deductive.systems.earley import prefixes
from deductive.text.passage import Offsets, Passage
from deductive.text.sentences import passage_of, sentences_in

END = "</s>"
Sentence = Sequence[str] | str


@frozen
class Surprisals:
    """How surprising each token of a sentence is.

    Attributes:
        bits: for each token, and then for the end: -log2 of its probability given those before it. An impossible
            one has infinity, and those after it NaN. In a line of several sentences, the bits for the end of one
            are part of those of the next one's first token.
        unknown: for each token, whether the grammar lacks it. A model then gives the bits of its class.
        refusal: why there are no bits, if the sentence is past a limit.
        passage: the text that the tokens were read from. None if the sentence was given as a list of tokens.
    """

    tokens: tuple[str, ...]
    bits: tuple[float, ...]
    unknown: tuple[bool, ...]
    refusal: str | None = None
    passage: Passage | None = field(default=None, kw_only=True, eq=False, repr=False)

    @property
    def offsets(self) -> tuple[Offsets, ...] | None:
        """Where each token starts and ends in the text, in characters. None if there was no text."""
        return None if self.passage is None else self.passage.offsets


class PrefixParser:
    """A grammar as a language model. Probabilities are conditional on the derivation ending."""

    def __init__(
        self, grammar: Grammar | None = None, *, max_length: int = DEFAULT_MAX_LENGTH, tokenize: bool | None = None
    ) -> None:
        self.grammar, self.max_length = as_grammar(grammar, tokenize), max_length
        flat = self.grammar.flattened()
        self._system = system = prefixes if flat is self.grammar else corners
        compiled = CompiledGrammar(conditioned(flat) if system is prefixes else flat, system, weighs_predictions=True)
        inputs, labels = compiled.fixed(prunes=False, uses_estimate=False)
        inputs |= {"corner": left_corners(flat.rules)} if system is corners else {}
        self.solver = Solver(system, inputs, semiring="inside", labels=labels)
        self._lexical = compiled.tables["lexical"]
        symbols, self._words = (labels[sort] for sort in system.relations["lexical"].sorts)  # type: ignore[index]
        self._numbers = {label: number for number, label in enumerate(symbols)}

    def surprisals(self, sentence: Sentence) -> Surprisals:
        return next(self.surprisals_all([sentence], jobs=1))

    def surprisals_all(self, sentences: Iterable[Sentence], jobs: int | None = None) -> Iterator[Surprisals]:
        """Lazily and in order, on `jobs` threads (all cores)."""
        if isinstance(sentences, str):
            raise InputError("surprisals_all takes many sentences; give one string to surprisals")
        lines, ahead = tee(
            (line, sentences_in(line)) for line in (tokenized(own, self.grammar, self.max_length) for own in sentences)
        )
        found = self._score((sentence for _, parts in ahead for sentence in parts), jobs)
        for line, parts in lines:
            yield _joined([*islice(found, len(parts))], passage_of(line))

    def _score(self, sentences: Iterable[Any], jobs: int | None) -> Iterator[Surprisals]:
        mine, ahead = tee(map(self._read, sentences))
        problems = (None if refusal else {"word": words, "length": len(words)} for _, words, refusal in ahead)
        tables = self.solver.tabulate(self._system.relations["prefix"], problems, jobs)
        for (tokens, words, refusal), found in zip(mine, tables, strict=True):
            unknown = tuple(word is None or (bool(self.grammar.trained) and is_signature(word)) for word in words)
            if not isinstance(found, Columns):
                yield Surprisals(tokens, (), unknown, refusal or str(found))
                continue
            logs = [0.0] + [-math.inf] * (len(tokens) + 1)
            for (extent,), end, value in zip(found.labels, found.positions[0].tolist(), found.values, strict=True):
                if extent == "begun" or end == len(tokens):
                    logs[end + (extent == "whole")] = value
            yield Surprisals(tokens, tuple(_bits(*pair) for pair in pairwise(logs)), unknown)

    def _read(self, sentence: Sequence[str]) -> tuple[tuple[str, ...], Sequence[str | None], str | None]:
        """Its tokens, their terminals, and why it is refused."""
        tokens = tuple(sentence)
        if isinstance(sentence, Passage) and sentence.refusal:
            return tokens, tokens, sentence.refusal
        try:
            check_length(tokens, self.max_length)
        except LimitError as error:
            return tokens, tokens, str(error)
        return tokens, self.grammar.terminals_for(tokens), None

    def start(self) -> Prefix:
        """The empty prefix, to be fed a token at a time."""
        return Prefix(self)

    def _next_words(self, predictions: dict[Hashable, float]) -> dict[str | None, float]:
        forward = np.full(len(self._numbers), -np.inf)
        forward[[self._numbers[label] for label in predictions]] = list(predictions.values())
        tags, words = self._lexical.columns.T
        probabilities = np.bincount(words, np.exp(forward[tags] + self._lexical.log_weights))
        order = np.flatnonzero(probabilities)
        return {
            str(self._words[word]): probability
            for word, probability in zip(order.tolist(), probabilities[order].tolist(), strict=True)
        }


class Prefix:
    """The tokens so far. Each new one costs only its own column of the chart, unless the model is latent.

    Attributes:
        log_probability: the natural logarithm of the probability that a sentence begins with these tokens.
    """

    def __init__(self, parser: PrefixParser) -> None:
        self._parser, self._chart = (
            parser,
            parser.solver.start() if parser._system is prefixes and can_compile() else None,
        )
        self.tokens: list[str] = []
        self.log_probability = 0.0

    def feed(self, token: str) -> float:
        """Returns the token's surprisal in bits."""
        position, before = len(self.tokens), self.log_probability
        check_length([*self.tokens, token], self._parser.max_length)
        if self._chart:
            self._chart.add(word={(self._parser.grammar.terminal_for(token), position, position + 1)})
        self.tokens.append(token)
        self.log_probability = self._latest("begun")
        return _bits(before, self.log_probability)

    def _column(self, name: str) -> dict[Hashable, float]:
        """By their labels, the items of one type at the latest position."""
        parser, end = self._parser, len(self.tokens)
        relation = parser._system.relations[name]
        if self._chart:
            items = self._chart.items(relation, latest=True)
            return {item.fields[0]: value for item, value in items.items() if item.fields[1] == end}
        chart = parser.solver.run(word=[*map(parser.grammar.terminal_for, self.tokens)], length=end)
        labels, (ends,), values = chart.columns(relation)
        return {label: value for (label,), own, value in zip(labels, ends, values, strict=True) if own == end}

    def _latest(self, extent: str) -> float:
        return self._column("prefix").get(extent, -math.inf)

    @property
    def end_probability(self) -> float:
        """The probability that the sentence ends here."""
        whole = self._latest("whole")
        return math.exp(whole - self.log_probability) if whole > -math.inf else 0.0

    def next_tokens(self) -> dict[str | None, float]:
        """The probability of each word that can come next, likeliest first, and that of the end.

        The end is "</s>", or None if the grammar has such a word. After an impossible token there is nothing.
        """
        wanted = self._column("wanted")
        probabilities = self._parser._next_words(
            {label: value - self.log_probability for label, value in wanted.items()}
        )
        if self.end_probability:
            probabilities[None if self._parser.grammar.terminal_for(END) else END] = self.end_probability
        return dict(sorted(probabilities.items(), key=itemgetter(1), reverse=True))


def _joined(sentences: Sequence[Surprisals], passage: Passage | None) -> Surprisals:
    """The surprisals of a line, from those of its sentences."""
    tokens = tuple(token for sentence in sentences for token in sentence.tokens)
    unknown = tuple(flag for sentence in sentences for flag in sentence.unknown)
    bits = [0.0]
    for place, sentence in enumerate(sentences):
        if sentence.refusal:
            refusal = reason_for_line(sentence.refusal, place, len(sentences))
            return Surprisals(tokens, (), unknown, refusal, passage=passage)
        if math.isfinite(bits[-1]):
            bits[-1:] = bits[-1] + sentence.bits[0], *sentence.bits[1:]
        else:
            bits += [math.nan] * len(sentence.tokens)
    return Surprisals(tokens, tuple(bits), unknown, passage=passage)


def _bits(before: float, after: float) -> float:
    """Rounding cannot make it negative."""
    return math.nan if before == -math.inf else max(0.0, (before - after) / math.log(2))

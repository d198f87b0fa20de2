"""Prefix probabilities: each token's surprisal, and the distribution of the next token.

They come from Earley's rules with forward probabilities, or for a latent model from CKY with left corners. Both systems
prove two `prefix` items at a position: "begun", the probability that a sentence begins with the tokens so far, and
"whole", the probability that it is just those tokens.
"""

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
        tokens: the sentence.
        bits: for each token, and then for the end of the sentence, -log2 of its probability given the tokens before
            it. An impossible token has infinity, and those after it NaN. In a line of several sentences, the bits for
            the end of one are added to those of the next one's first token.
        unknown: for each token, whether the grammar lacks it. A model then gives the bits of its unknown-word class.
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
    """A grammar as a language model, which gives the probability of each token given those before it.

    Probabilities are conditional on the derivation being finite, so those of all sentences sum to one.

    Args:
        grammar: by default, the bundled English model.
        max_length: sentences with more tokens are refused.
        tokenize: whether a string is running English text. By default it is for the bundled model alone.

    Attributes:
        solver: the engine's solver that finds the prefix probabilities.

    Raises:
        GrammarError: if the grammar derives no sentence.
        DivergenceError: if the weights of all its trees have no finite sum.
    """

    def __init__(
        self, grammar: Grammar | None = None, *, max_length: int = DEFAULT_MAX_LENGTH, tokenize: bool | None = None
    ) -> None:
        self.grammar, self.max_length = as_grammar(grammar, tokenize), max_length
        flat = self.grammar.flattened()
        self._system = system = prefixes if flat is self.grammar else corners
        compiled = CompiledGrammar(conditioned(flat) if system is prefixes else flat, system, weighs_predictions=True)
        inputs, labels = compiled.fixed(prunes=False, uses_estimate=False)
        if system is corners:
            inputs["corner"] = left_corners(flat.rules)
        self.solver = Solver(system, inputs, semiring="inside", labels=labels)
        self._lexical = compiled.tables["lexical"]
        symbols, self._words = (labels[sort] for sort in system.relations["lexical"].sorts)  # type: ignore[index]
        self._numbers = {label: number for number, label in enumerate(symbols)}

    def surprisals(self, sentence: Sentence) -> Surprisals:
        """Find the surprisal of each token of one sentence.

        Args:
            sentence: its tokens, or a line of text.

        Returns:
            The surprisals in bits. For a sentence that is past a limit there are none, and `refusal` says why.
        """
        return next(self.surprisals_all([sentence], jobs=1))

    def surprisals_all(self, sentences: Iterable[Sentence], jobs: int | None = None) -> Iterator[Surprisals]:
        """Find the surprisals of many sentences, in batches.

        Args:
            sentences: each as for `surprisals`.
            jobs: the number of threads. By default, one for each core.

        Yields:
            Each sentence's surprisals, lazily and in order.

        Raises:
            InputError: if `sentences` is one string.
        """
        if isinstance(sentences, str):
            raise InputError("surprisals_all takes many sentences; give one string to surprisals")
        lines, ahead = tee(
            (line, sentences_in(line))
            for line in (tokenized(given, self.grammar, self.max_length) for given in sentences)
        )
        scored = self._score((sentence for _, parts in ahead for sentence in parts), jobs)
        for line, parts in lines:
            yield _joined([*islice(scored, len(parts))], passage_of(line))

    def _score(self, sentences: Iterable[Any], jobs: int | None) -> Iterator[Surprisals]:
        """The surprisals of single sentences, as differences between successive log prefix probabilities."""
        behind, ahead = tee(map(self._read, sentences))
        problems = (None if refusal else {"word": words, "length": len(words)} for _, words, refusal in ahead)
        tables = self.solver.tabulate(self._system.relations["prefix"], problems, jobs)
        for (tokens, words, refusal), items in zip(behind, tables, strict=True):
            unknown = tuple(word is None or (bool(self.grammar.trained) and is_signature(word)) for word in words)
            if not isinstance(items, Columns):
                yield Surprisals(tokens, (), unknown, refusal or str(items))
                continue
            # The log probability of each prefix, from the empty one on, and last that of the whole sentence.
            logs = [0.0] + [-math.inf] * (len(tokens) + 1)
            for (extent,), end, value in zip(items.labels, items.positions[0].tolist(), items.values, strict=True):
                if extent == "begun":
                    logs[end] = value
                elif end == len(tokens):
                    logs[-1] = value
            yield Surprisals(tokens, tuple(_bits(*pair) for pair in pairwise(logs)), unknown)

    def _read(self, sentence: Sequence[str]) -> tuple[tuple[str, ...], Sequence[str | None], str | None]:
        """A sentence's tokens, the terminal of each, and which limit it is past, if any."""
        tokens = tuple(sentence)
        if isinstance(sentence, Passage) and sentence.refusal:
            return tokens, tokens, sentence.refusal
        try:
            check_length(tokens, self.max_length)
        except LimitError as error:
            return tokens, tokens, str(error)
        return tokens, self.grammar.terminals_for(tokens), None

    def start(self) -> Prefix:
        """Begin a sentence: return the empty `Prefix`, to which `Prefix.feed` adds one token at a time."""
        return Prefix(self)

    def _next_words(self, predictions: dict[Hashable, float]) -> dict[str | None, float]:
        """The probability of each next word, given the log weight with which each preterminal is predicted."""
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
    """The beginning of a sentence, which grows one token at a time. `PrefixParser.start` makes one.

    A new token costs only its own column of the chart. With a latent model, the whole prefix is parsed again.

    Attributes:
        tokens: the tokens so far.
        log_probability: the natural logarithm of the probability that a sentence begins with these tokens.
    """

    def __init__(self, parser: PrefixParser) -> None:
        self._parser = parser
        self._chart = parser.solver.start() if parser._system is prefixes and can_compile() else None
        self.tokens: list[str] = []
        self.log_probability = 0.0

    def feed(self, token: str) -> float:
        """Add one token to the prefix.

        Args:
            token: the next word, which is not tokenized further.

        Returns:
            Its surprisal in bits: infinity if it cannot come next, and NaN if the prefix was impossible already.

        Raises:
            LimitError: if the prefix would be longer than the parser's `max_length`, or the token is too long.
        """
        position, before = len(self.tokens), self.log_probability
        check_length([*self.tokens, token], self._parser.max_length)
        if self._chart:
            self._chart.add(word={(self._parser.grammar.terminal_for(token), position, position + 1)})
        self.tokens.append(token)
        self.log_probability = self._latest("begun")
        return _bits(before, self.log_probability)

    def _column(self, name: str) -> dict[Hashable, float]:
        """The log value of each item of the named type that ends at the last token, by its label."""
        parser, end = self._parser, len(self.tokens)
        relation = parser._system.relations[name]
        if self._chart:
            items = self._chart.items(relation, latest=True)
            return {item.fields[0]: value for item, value in items.items() if item.fields[1] == end}
        chart = parser.solver.run(word=[*map(parser.grammar.terminal_for, self.tokens)], length=end)
        labels, (ends,), values = chart.columns(relation)
        return {label: value for (label,), position, value in zip(labels, ends, values, strict=True) if position == end}

    def _latest(self, extent: str) -> float:
        """The log probability that a sentence has "begun" with the tokens so far, or that they are the "whole"."""
        return self._column("prefix").get(extent, -math.inf)

    @property
    def end_probability(self) -> float:
        """The probability that the sentence ends here, given the tokens so far."""
        whole = self._latest("whole")
        return math.exp(whole - self.log_probability) if whole > -math.inf else 0.0

    def next_tokens(self) -> dict[str | None, float]:
        """Find the distribution of the next token.

        Returns:
            The probability of each word that can come next, and of the sentence's end, likeliest first. The end has
            the key "</s>", or None if "</s>" is a word of the grammar. After an impossible token the dict is empty.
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
    """A token's surprisal, from the log prefix probabilities before and after it. Rounding never makes it negative."""
    return math.nan if before == -math.inf else max(0.0, (before - after) / math.log(2))

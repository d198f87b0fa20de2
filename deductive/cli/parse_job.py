"""Parsing and formatting one chunk of lines, in this process, a forked one or a Dask worker."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from attrs import frozen

from deductive.chart_filter import ChartFilter
from deductive.cli.answers import Shown, Writer, with_reasons
from deductive.cli.options import read_markup
from deductive.cli.sentences import Chunk, tokenize_lines
from deductive.cli.terminal import as_text
from deductive.errors import InputError
from deductive.grammar import Grammar
from deductive.parser.parser import Parse, Parser
from deductive.text.sentences import Sentence


class Answer(NamedTuple):
    """The output for one line of input, or for several consecutive lines that a worker has merged.

    Attributes:
        shown: What goes to the output, piece by piece.
        messages: What goes to standard error.
        refused: Whether the line was refused, as when it is past a limit.
        lines: How many lines of input this answers.
    """

    shown: Shown
    messages: Sequence[str]
    refused: bool = False
    lines: int = 1

    @property
    def text(self) -> str:
        return "".join(map(as_text, self.shown))


@frozen(eq=False, slots=False)
class ParseJob:
    """A grammar and the options of `parse`, as a function from a chunk of lines to their answers.

    A job can be pickled and sent to another process only until it is first used, which builds its parser.

    Attributes:
        only: Which part of each chart to show.
        is_terminal: Whether the answers go to a terminal, where charts and trees are drawn in colour and to fit.
    """

    grammar: Grammar
    options: argparse.Namespace
    only: ChartFilter
    is_terminal: bool

    @cached_property
    def parser(self) -> Parser:
        options, trained = self.options, self.grammar.trained
        # As with k-best lists, a forest is exhaustive unless the model is latent.
        wants_whole_forest = options.format in ("forest", "dot") and not (trained and trained.latent)
        settings = {name: vars(options)[name] for name in ("rules", "semiring", "max_length", "max_items", "backend")}
        return Parser(
            self.grammar, strategy=options.strategy or ("exhaustive" if wants_whole_forest else None), **settings
        )

    @cached_property
    def writer(self) -> Writer:
        return Writer(self.parser, self.is_terminal, self.options, self.only)

    def _parses(self, sentences: Sequence[Sentence], first: int, jobs: int | None) -> Iterator[list[Parse]]:
        """Yield the list of parses of each sentence. `first` is the first one's index in the whole input."""
        options, parser, confidence = self.options, self.parser, self.options.confidence
        if options.kbest:
            return parser.kbest_all(
                sentences, None if options.kbest == "all" else options.kbest, jobs, confidence=confidence
            )
        if options.decode == "sample":
            return parser.sample_all(
                sentences, options.samples or 1, options.seed, jobs, first=first, confidence=confidence
            )
        return ([parse] for parse in parser.parse_all(sentences, jobs, decode=options.decode, confidence=confidence))

    def answers(self, chunk: Chunk, jobs: int | None, writer: Writer | None = None) -> Iterator[Answer]:
        """Yield each line's answer as soon as it is ready.

        Faulty markup in a line raises `InputError`, after the answers to the lines before it.
        """
        sentences, error = tokenize_lines(chunk.lines, read_markup(self.options, self.grammar))
        parse_lists = with_reasons(self.parser, sentences, self._parses(sentences, chunk.first, jobs), jobs)
        writer = writer or self.writer
        rows = zip(chunk.lines, sentences, parse_lists, strict=False)
        for number, (line, sentence, parses) in enumerate(rows, chunk.first + 1):
            parse, shown = writer.write(sentence, parses, number)
            if parse.reason and parse.tokens:
                message = f"{line.file}:{line.number}: {'refused' if parse.refused else 'no parse'}: {parse.reason}"
                yield Answer(shown, [message], parse.refused)
            else:
                yield Answer(shown, ())
        if error:
            raise error

    def __call__(self, chunk: Chunk) -> list[Answer | Chunk | InputError]:
        """Answer a chunk in a worker, on one thread, and return results that can be sent to the main process.

        Consecutive answers are merged into one, which is cheaper to send. A refused line goes back as a `Chunk`, for
        the main process to try again, since that may have more memory. An `InputError` is returned as the last result.
        """
        # The threads of a Dask worker share this job, but a writer has state, so each call makes its own.
        writer = Writer(self.parser, False, self.options, self.only)
        results: list[Answer | Chunk | InputError] = []
        texts: list[str] = []
        messages: list[str] = []
        try:
            for index, answer in enumerate(self.answers(chunk, 1, writer)):
                if answer.refused:
                    results += _merged(texts, messages)
                    results.append(Chunk(chunk.first + index, chunk.lines[index : index + 1]))
                    texts, messages = [], []
                else:
                    texts.append(answer.text)
                    messages += answer.messages
        except InputError as error:
            return [*results, *_merged(texts, messages), error]
        return [*results, *_merged(texts, messages)]


def _merged(texts: Sequence[str], messages: Sequence[str]) -> list[Answer]:
    """Make one answer from the texts of consecutive lines, or none if there are no lines."""
    if not texts:
        return []
    text = "".join(texts)
    # Whatever is shown gets a line end when it is written.
    shown: Shown = [text.removesuffix("\n")] if text else []
    return [Answer(shown, messages, lines=len(texts))]

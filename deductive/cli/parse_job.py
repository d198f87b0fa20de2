"""What `parse` does with a chunk of lines, wherever that runs."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from attrs import frozen

from deductive.chart_filter import ChartFilter
from deductive.cli.answers import Shown, Writer, with_reasons
from deductive.cli.options import read_markup
from deductive.cli.sentences import Chunk, read_as
from deductive.cli.terminal import as_text
from deductive.errors import InputError
from deductive.grammar import Grammar
from deductive.parser.parser import Parse, Parser
from deductive.text.sentences import Sentence


class Answer(NamedTuple):
    """For one line or, as text, for several; and what standard error says of them."""

    shown: Shown
    messages: Sequence[str]
    refused: bool = False
    lines: int = 1

    @property
    def text(self) -> str:
        return "".join(map(as_text, self.shown))


@frozen(eq=False, slots=False)
class ParseJob:
    """It can be sent to another process until it is first used."""

    grammar: Grammar
    options: argparse.Namespace
    only: ChartFilter
    is_terminal: bool

    @cached_property
    def parser(self) -> Parser:
        options, trained = self.options, self.grammar.trained
        # As with k-best lists, a forest is exhaustive unless the model is latent.
        is_whole = options.format in ("forest", "dot") and not (trained and trained.latent)
        settings = {name: vars(options)[name] for name in ("rules", "semiring", "max_length", "max_items", "backend")}
        return Parser(self.grammar, strategy=options.strategy or ("exhaustive" if is_whole else None), **settings)

    @cached_property
    def writer(self) -> Writer:
        return Writer(self.parser, self.is_terminal, self.options, self.only)

    def _parses(self, sentences: Sequence[Sentence], first: int, jobs: int | None) -> Iterator[list[Parse]]:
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
        """Each as soon as it is ready. An error in the markup comes after the lines before it."""
        given, error = read_as(chunk.lines, read_markup(self.options, self.grammar))
        found = with_reasons(self.parser, given, self._parses(given, chunk.first, jobs), jobs)
        write = (writer or self.writer).write
        for number, (line, sentence, parses) in enumerate(
            zip(chunk.lines, given, found, strict=False), chunk.first + 1
        ):
            parse, shown = write(sentence, parses, number)
            if parse.reason and parse.tokens:
                message = f"{line.file}:{line.number}: {'refused' if parse.refused else 'no parse'}: {parse.reason}"
                yield Answer(shown, [message], parse.refused)
            else:
                yield Answer(shown, ())
        if error:
            raise error

    def __call__(self, chunk: Chunk) -> list[Answer | Chunk | InputError]:
        """On one thread, as few long texts. A refused line comes back, since memory may be less scarce there."""
        found: list[Answer | Chunk | InputError] = []
        texts, messages = list[str](), list[str]()

        def gather() -> None:
            found.extend([Answer(["".join(texts)[:-1]] * any(texts), [*messages], False, len(texts))] * bool(texts))
            texts.clear()
            messages.clear()

        try:
            # A worker's threads share this job, and a writer is for one.
            for place, answer in enumerate(self.answers(chunk, 1, Writer(self.parser, False, self.options, self.only))):
                if answer.refused:
                    gather()
                    found.append(Chunk(chunk.first + place, chunk.lines[place : place + 1]))
                else:
                    texts.append(answer.text)
                    messages += answer.messages
        except InputError as error:
            gather()
            found.append(error)
        gather()
        return found

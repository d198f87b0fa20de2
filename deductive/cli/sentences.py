"""Reads sentences in the background, so that a file comes in large batches and a typed line comes at once."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from attrs import evolve

from deductive._util.files import STANDARD_INPUT, display_name, read_lines, read_sentence_lines, stray_character
from deductive._util.limits import WINDOW
from deductive.cli.terminal import report
from deductive.errors import InputError
from deductive.text.passage import Passage
from deductive.text.prose import looks_wrapped, read_prose

if TYPE_CHECKING:
    from deductive.text.markup import Markup
    from deductive.text.sentences import Tokenized

# How long a batch that is not full waits for more lines.
LINGERING_SECONDS = 0.02
# A batch is full once it has `WINDOW` lines, or more characters than this.
MOST_CHARACTERS = 10_000_000


class Line(NamedTuple):
    """The piece of input that gets one answer: a line or, with `--input text`, a sentence.

    Attributes:
        number: The line's number in its file, or that of the line on which the sentence begins.
        start: A sentence's offset in its file, in characters. None for a line.
    """

    file: str
    number: int
    text: str
    start: int | None = None

    @property
    def shown(self) -> str:
        """The text on one line, for a message."""
        return self.text.strip() if self.start is None else " ".join(self.text.split())

    def read(self, markup: Markup) -> Tokenized:
        """Split the text into tokens and read its markup. Faulty markup raises `InputError`, with file and line."""
        if fault := stray_character(self.text):
            return evolve(Passage.of(self.text, False, start=self.start or 0), refusal=f"it has {fault}")
        try:
            return markup.read(self.text, self.start or 0, is_one_sentence=self.start is not None)
        except InputError as error:
            raise InputError(f"{self.file}:{self.number}: {error}") from None


class Chunk(NamedTuple):
    """Consecutive lines that are parsed together. `first` counts the lines before them, in all the files."""

    first: int
    lines: Sequence[Line]


def tokenize_lines(lines: Sequence[Line], markup: Markup) -> tuple[list[Tokenized], InputError | None]:
    """Tokenize lines until one has faulty markup. Return the sentences before it, and its error or None."""
    sentences: list[Tokenized] = []
    try:
        for line in lines:
            sentences.append(line.read(markup))
    except InputError as error:
        return sentences, error
    return sentences, None


class Sentences:
    """The lines of some files or, if they are prose, their sentences. They can be iterated over only once.

    A background thread reads ahead by at most one batch. With `hints_at_prose`, the first sentence that seems to
    continue on the next line is reported, with the advice to use `--input text`.
    """

    def __init__(
        self, paths: Sequence[str], encoding: str, is_prose: bool = False, hints_at_prose: bool = False
    ) -> None:
        self._paths, self._encoding, self._is_prose = paths, encoding, is_prose
        self._hints_at_prose = hints_at_prose and not is_prose
        for path in paths:
            if path != STANDARD_INPUT and (os.path.isdir(path) or not os.path.exists(path)):  # noqa: PTH110, PTH112
                next(read_lines(path))  # raises, before any work is done on the other files
        self._lines: list[Line] = []
        self._characters, self._changed = 0, threading.Condition()
        self._is_finished = False
        self._error: Exception | None = None
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def are_typed(self) -> bool:
        """Whether someone types the sentences at a terminal."""
        return STANDARD_INPUT in self._paths and os.isatty(0)

    def count(self) -> int | None:
        """Count the lines or sentences by reading the files a second time. Return None if that cannot be done."""
        if not all(path != STANDARD_INPUT and os.path.isfile(path) for path in self._paths):  # noqa: PTH113
            return None
        try:
            return sum(1 for path in self._paths for _ in self._lines_of(path))
        except InputError:
            return None

    @property
    def _is_full(self) -> bool:
        return len(self._lines) >= WINDOW or self._characters > MOST_CHARACTERS

    def _lines_of(self, path: str) -> Iterator[Line]:
        name, lines = display_name(path), read_sentence_lines(path, self._encoding)
        if self._is_prose:
            return (Line(name, sentence.line, sentence.text, sentence.start) for sentence in read_prose(lines))
        # Files that were joined have a byte order mark on later lines too.
        return (Line(name, number, text.rstrip("\r\n").removeprefix("\ufeff")) for number, text in enumerate(lines, 1))

    def _hint_at_prose(self, lines: Sequence[Line]) -> None:
        for line, following in pairwise(lines):
            if following.number == line.number + 1 and looks_wrapped(line.text, following.text):
                report(
                    f"{line.file}:{line.number}: this sentence seems to go on in the next line, but each line is "
                    "parsed by itself; for prose with wrapped lines, add --input text"
                )
                self._hints_at_prose = False
                return

    def _read(self) -> None:
        """Fill the next batch, and wait whenever it is full. This runs in the background thread."""
        try:
            for path in self._paths:
                for line in self._lines_of(path):
                    with self._changed:
                        self._lines.append(line)
                        self._characters += len(line.text)
                        if len(self._lines) == 1 or self._is_full:
                            self._changed.notify_all()
                            self._changed.wait_for(lambda: not self._is_full)
        except Exception as error:
            self._error = error
        with self._changed:
            self._is_finished = True
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Line]:
        return (line for batch in self.batches() for line in batch)

    def chunks(self) -> Iterator[Chunk]:
        """Yield each batch with its position in the whole input."""
        first = 0
        for lines in self.batches():
            yield Chunk(first, lines)
            first += len(lines)

    def batches(self) -> Iterator[list[Line]]:
        """Yield the lines that have arrived, in batches. A read error is raised after the lines before it."""
        batch: list[Line] = []
        while True:
            previous = batch[-1:]
            with self._changed:
                self._changed.wait_for(lambda: self._lines or self._is_finished)
                self._changed.wait_for(lambda: self._is_full or self._is_finished, LINGERING_SECONDS)
                batch, self._lines, self._characters = self._lines, [], 0
                self._changed.notify_all()
            if self._hints_at_prose:
                self._hint_at_prose(previous + batch)
            if batch:
                yield batch
            elif self._error:
                raise self._error
            else:
                return

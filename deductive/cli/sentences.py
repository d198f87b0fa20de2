"""Reads sentences in the background, so that a file comes in large batches and a typed line comes at once."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from deductive.errors import InputError
from deductive.files import STANDARD_INPUT, display_name, read_lines
from deductive.limits import WINDOW

if TYPE_CHECKING:
    from deductive.parsing.markup import Markup
    from deductive.parsing.sentences import Sentence
    from deductive.treebank import Tree

# A batch waits so long for more lines, and takes none beyond so much text.
LINGERING_SECONDS, MOST_CHARACTERS = 0.02, 10_000_000


class Line(NamedTuple):
    file: str
    number: int
    text: str


class Chunk(NamedTuple):
    """`first` is how many lines there were before it, in all the files."""

    first: int
    lines: Sequence[Line]


def read_as(lines: Sequence[Line], markup: Markup | None) -> tuple[list[Sentence], InputError | None]:
    """Each line's sentence, up to one that has an error in its markup."""
    given: list[Sentence] = []
    for line in lines:
        try:
            given.append(markup.read(line.text) if markup else line.text)
        except InputError as error:
            return given, InputError(f"{line.file}:{line.number}: {error}")
    return given, None


class Sentences:
    def __init__(self, paths: Sequence[str], encoding: str) -> None:
        self._paths, self._encoding = paths, encoding
        for path in paths:
            if path != STANDARD_INPUT and (os.path.isdir(path) or not os.path.exists(path)):  # noqa: PTH110, PTH112
                next(read_lines(path))  # raises, before any work is done on the other files
        self._lines: list[Line] = []
        self._characters, self._changed = 0, threading.Condition()
        self._end: list[Exception | None] = []
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def are_typed(self) -> bool:
        return STANDARD_INPUT in self._paths and os.isatty(0)

    def count(self) -> int | None:
        """How many there are, if the files can be read a second time."""
        if not all(path != STANDARD_INPUT and os.path.isfile(path) for path in self._paths):  # noqa: PTH113
            return None
        try:
            return sum(1 for path in self._paths for _ in read_lines(path, self._encoding))
        except InputError:
            return None

    @property
    def _is_full(self) -> bool:
        return len(self._lines) >= WINDOW or self._characters > MOST_CHARACTERS

    def _read(self) -> None:
        end = None
        try:
            for path in self._paths:
                name = display_name(path)
                for number, text in enumerate(read_lines(path, self._encoding), 1):
                    with self._changed:
                        self._lines.append(Line(name, number, text))
                        self._characters += len(text)
                        if len(self._lines) == 1 or self._is_full:
                            self._changed.notify_all()
                            self._changed.wait_for(lambda: not self._is_full)
        except Exception as error:
            end = error
        with self._changed:
            self._end.append(end)
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Line]:
        return (line for batch in self.batches() for line in batch)

    def chunks(self) -> Iterator[Chunk]:
        first = 0
        for lines in self.batches():
            yield Chunk(first, lines)
            first += len(lines)

    def trees(self) -> Iterator[tuple[Line, Tree]]:
        """If the files hold bracketed trees: each, with the place where it begins."""
        from deductive.treebank.brackets import read_entries

        for name, lines in groupby(self, attrgetter("file")):
            for entry in read_entries((line.text for line in lines), name):
                if isinstance(entry, InputError):
                    raise entry
                if entry.tree:
                    yield Line(name, entry.line, ""), entry.tree

    def batches(self) -> Iterator[list[Line]]:
        """Whatever has arrived, and at least one line. A read error comes after the lines before it."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._lines or self._end)
                self._changed.wait_for(lambda: self._is_full or self._end, LINGERING_SECONDS)
                batch, self._lines, self._characters = self._lines, [], 0
                self._changed.notify_all()
            if batch:
                yield batch
            elif self._end[0]:
                raise self._end[0]
            else:
                return

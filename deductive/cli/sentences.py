"""Reads sentences in the background, so that a file comes in large batches and a typed line comes at once."""

from __future__ import annotations

import os
import queue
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


class Line(NamedTuple):
    file: str
    number: int
    text: str


class Sentences:
    def __init__(self, paths: Sequence[str], encoding: str) -> None:
        self._paths, self._encoding = paths, encoding
        self._lines: queue.Queue[Line | Exception | None] = queue.Queue(WINDOW)
        for path in paths:
            if path != STANDARD_INPUT and (os.path.isdir(path) or not os.path.exists(path)):  # noqa: PTH110, PTH112
                next(read_lines(path))  # raises, before any work is done on the other files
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

    def _read(self) -> None:
        try:
            for path in self._paths:
                name = display_name(path)
                for number, text in enumerate(read_lines(path, self._encoding), 1):
                    self._lines.put(Line(name, number, text))
            self._lines.put(None)
        except Exception as error:
            self._lines.put(error)

    def __iter__(self) -> Iterator[Line]:
        return (line for batch in self.batches() for line in batch)

    def read_as(self, markup: Markup | None) -> Iterator[tuple[list[Line], list[Sentence]]]:
        """Batches, with each line's sentence. An error in the markup comes after the lines before it."""
        for lines in self.batches():
            given: list[Sentence] = []
            for line in lines:
                try:
                    given.append(markup.read(line.text) if markup else line.text)
                except InputError as error:
                    yield lines[: len(given)], given
                    raise InputError(f"{line.file}:{line.number}: {error}") from None
            yield lines, given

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
        batch: list[Line] = []
        while isinstance(line := self._lines.get(), Line):
            batch.append(line)
            if len(batch) == WINDOW or self._lines.empty():
                yield batch
                batch = []
        if batch:
            yield batch
        if line is not None:
            raise line

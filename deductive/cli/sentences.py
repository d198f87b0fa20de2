"""Reads sentences in the background, so that a file comes in large batches and a typed line comes at once."""

import os
import queue
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from deductive.errors import InputError
from deductive.files import STANDARD_INPUT, display_name, read_lines
from deductive.limits import WINDOW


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

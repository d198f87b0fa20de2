"""A file of answers that holds whole ones at any moment, and from which a killed run can go on."""

from __future__ import annotations

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedWriter
from itertools import count
from pathlib import Path
from typing import NamedTuple

from deductive.errors import InputError

BLOCK = 1 << 16


class Finished(NamedTuple):
    """How many answers a file has, how many bytes they take, and the first and the last of them."""

    answers: int = 0
    size: int = 0
    first: str = ""
    last: str = ""


class AnswerFile:
    """It is opened for the first answer. An earlier file is set aside then, and removed when this one is complete."""

    def __init__(self, path: str) -> None:
        self._path = Path(path).resolve() if Path(path).is_file() else Path(path)
        self._is_gzip = path.lower().endswith(".gz")
        self._stream: BufferedWriter | None = None
        self._earlier: Path | None = None
        self._kept: int | None = None
        self._pending: list[str] = []

    def finished(self, end_at_blank_lines: bool) -> Finished:
        """What it has from an earlier run. Writing will go on after that."""
        found = Finished()
        answers, first, last, lines = 0, b"", b"", list[bytes]()
        for line, size in self._lines() if self._path.is_file() else ():
            lines.append(line)
            if line == b"\n" or not end_at_blank_lines:
                answers, last, lines = answers + 1, b"".join(lines), []
                first = first or last
                found = (
                    found
                    if size is None
                    else Finished(answers, size, *(own.decode(errors="replace") for own in (first, last)))
                )
        self._kept = found.size
        return found

    def _lines(self) -> Iterator[tuple[bytes, int | None]]:
        """The whole ones, each with the size of the file up to it, if it could be cut there."""
        with self._path.open("rb") as stream:
            if not self._is_gzip:
                yield from ((line, stream.tell()) for line in iter(stream.readline, b"") if line.endswith(b"\n"))
                return
            member, text, data = zlib.decompressobj(31), b"", b""
            while data := data or stream.read(BLOCK):
                try:
                    *lines, text = (text + member.decompress(data)).split(b"\n")
                except zlib.error:
                    raise InputError(f"{self._path}: not valid gzip, so there is nothing to go on from") from None
                data = member.unused_data
                if not member.eof and lines:
                    # The member's end may come without more text, and it belongs to its last line.
                    text = lines.pop() + b"\n" + text
                for place, line in enumerate(lines, 1):
                    yield line + b"\n", stream.tell() - len(data) if member.eof and place == len(lines) else None
                member = zlib.decompressobj(31) if member.eof else member

    def _open(self) -> BufferedWriter:
        if self._kept is not None and self._path.is_file():
            os.truncate(self._path, self._kept)
        elif self._path.is_file() and self._path.stat().st_size:
            names = (Path(f"{self._path}.~{number}~") for number in count(1))
            self._earlier = self._path.rename(next(name for name in names if not name.exists()))
        stream = self._path.open("ab")
        if self._earlier:
            self._path.chmod(self._earlier.stat().st_mode)
        return stream

    def write(self, text: str) -> None:
        """Whole answers. A gzip member for each would compress nothing, so those wait for `flush`."""
        self._pending.append(text)
        if not self._is_gzip:
            self.flush()

    def flush(self) -> None:
        data, self._pending = "".join(self._pending).encode(), []
        try:
            self._stream = self._stream or self._open()
            self._stream.write(
                gzip.compress(data, 6, mtime=0) if self._is_gzip and (data or not self._stream.tell()) else data
            )
            self._stream.flush()
        except OSError as error:
            with suppress(OSError):  # or the collector would try again, and complain
                if self._stream:
                    self._stream.close()
            self._stream = None
            raise InputError(f"{self._path}: cannot be written: {error.strerror}; --resume goes on from here") from None

    def complete(self) -> None:
        self.flush()
        assert self._stream is not None
        with suppress(OSError):  # a pipe cannot be synchronised
            os.fsync(self._stream.fileno())
        self._stream.close()
        if self._earlier:
            self._earlier.unlink()

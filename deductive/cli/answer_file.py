"""The file that `parse -o` writes. It grows by whole answers, so that `--resume` can continue a killed run."""

from __future__ import annotations

import gzip
import hashlib
import os
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from io import BufferedWriter
from itertools import count
from pathlib import Path

from deductive.errors import InputError

BLOCK = 1 << 16
_GZIP = 31  # zlib's name for the format


class OtherAnswerError(Exception):
    """The file has something else where the next answer belongs."""


class _EarlierText:
    """A reader of the text that an earlier run left in the output file.

    A gzip file is a series of members, each compressed alone. `AnswerFile` writes one at each flush.

    Attributes:
        whole_size: For a gzip file, the size in bytes of the complete members that have been read so far.
    """

    def __init__(self, path: Path, is_gzip: bool) -> None:
        self._path, self.whole_size = path, 0
        self._blocks = self._unpacked() if is_gzip else self._stored()
        self._block, self._position = b"", 0

    def _stored(self, start: int = 0) -> Generator[bytes, None, None]:
        """Yield the file's bytes in blocks, from the offset `start`."""
        with self._path.open("rb") as stream:
            stream.seek(start)
            yield from iter(lambda: stream.read(BLOCK), b"")

    def _unpacked(self) -> Generator[bytes, None, None]:
        """Yield the decompressed text that follows the complete members read so far.

        Unlike the gzip module, this yields what it can of a last member that was cut short when a run was killed.
        """
        member, size = zlib.decompressobj(_GZIP), self.whole_size
        for data in self._stored(self.whole_size):
            size += len(data)
            while data:
                try:
                    text = member.decompress(data)
                except zlib.error:
                    raise InputError(f"{self._path}: not valid gzip, so --resume cannot continue it") from None
                data = member.unused_data
                if member.eof:
                    member, self.whole_size = zlib.decompressobj(_GZIP), size - len(data)
                yield text

    def read(self, size: int) -> bytes:
        """Read the next `size` bytes of text, or fewer at its end."""
        pieces = []
        while size and not self.is_at_end:
            pieces.append(self._block[self._position : self._position + size])
            self._position += len(pieces[-1])
            size -= len(pieces[-1])
        return b"".join(pieces)

    @property
    def is_at_end(self) -> bool:
        while self._position == len(self._block):
            if (block := next(self._blocks, None)) is None:
                return True
            self._block, self._position = block, 0
        return False

    def unfinished_member(self) -> Iterator[bytes]:
        """Yield the text after a gzip file's last complete member. The file must have been read to its end."""
        return self._unpacked()

    def close(self) -> None:
        self._blocks.close()


class AnswerFile:
    """An output file that takes one answer after another. Nothing on disk changes until there is a new one to write.

    With `resumes`, each answer is compared with the text that the file already has, until that text is used up. So the
    file is only ever appended to, and only if all of it is right. Without `resumes`, an existing file is renamed to a
    backup, which `complete` removes.

    Attributes:
        size: The size in bytes of all the answers so far, as UTF-8.
        digest: The running SHA-256 of those bytes.
    """

    def __init__(self, path: str, resumes: bool = False) -> None:
        self.name, self._path = path, Path(path).resolve() if Path(path).is_file() else Path(path)
        self._is_gzip, self._resumes = path.lower().endswith(".gz"), resumes and self._path.is_file()
        self._stream: BufferedWriter | None = None
        self._set_aside: Path | None = None
        self._pending: list[bytes] = []
        self._earlier = _EarlierText(self._path, self._is_gzip) if self._resumes else None
        self.size, self.digest = 0, hashlib.sha256()

    @property
    def has_unchecked_text(self) -> bool:
        """Whether the earlier run's text goes on after the answers so far."""
        return self._earlier is not None and not self._earlier.is_at_end

    def skip(self, size: int, digest: str) -> bool:
        """Accept the file's first `size` bytes as answers if they have this digest, and return whether they do."""
        if self._earlier is None:
            return False
        while block := self._earlier.read(min(BLOCK, size - self.size)):
            self._count(block)
        if self.digest.hexdigest() == digest:
            return True
        self._earlier.close()
        self._earlier, self.size, self.digest = _EarlierText(self._path, self._is_gzip), 0, hashlib.sha256()
        return False

    def _count(self, data: bytes) -> None:
        self.size += len(data)
        self.digest.update(data)

    def write(self, text: str) -> None:
        """Add whole answers. Raises `OtherAnswerError` if the earlier run's text differs from them."""
        data = text.encode()
        self._count(data)
        if self._earlier:
            kept = self._earlier.read(len(data))
            if not data.startswith(kept):
                raise OtherAnswerError
            data = data[len(kept) :]
        self._pending.append(data)
        # A gzip member for each answer would compress nothing, so those wait for `flush`.
        if not self._is_gzip:
            self.flush()

    def flush(self) -> None:
        """Write the pending answers to disk, unless the file already has them from the earlier run."""
        data, self._pending = b"".join(self._pending), []
        if self.has_unchecked_text:
            return
        try:
            if self._stream is None:
                data = self._cut_unfinished_member() + data
                self._stream = self._open()
            if self._is_gzip and (data or not self._stream.tell()):
                data = gzip.compress(data, 6, mtime=0)
            self._stream.write(data)
            self._stream.flush()
        except OSError as error:
            with suppress(OSError):  # close it now, or the garbage collector would retry the write and warn
                if self._stream:
                    self._stream.close()
            raise InputError(f"{self._path}: cannot be written: {error.strerror}; --resume goes on from here") from None

    def _cut_unfinished_member(self) -> bytes:
        """Remove a last gzip member that was cut short, since nothing can follow it, and return its text."""
        earlier, self._earlier = self._earlier, None
        if earlier is None or not self._is_gzip:
            return b""
        text = b"".join(earlier.unfinished_member())
        os.truncate(self._path, earlier.whole_size)
        return text

    def _open(self) -> BufferedWriter:
        """Open the file for appending. Unless resuming, first rename an existing one to `NAME.~N~`."""
        if not self._resumes and self._path.is_file() and self._path.stat().st_size:
            names = (Path(f"{self._path}.~{number}~") for number in count(1))
            self._set_aside = self._path.rename(next(name for name in names if not os.path.lexists(name)))
        stream = self._path.open("ab")
        if self._set_aside:
            self._path.chmod(self._set_aside.stat().st_mode)
        return stream

    def complete(self) -> None:
        """Flush and close the file, and remove the backup of the file that it replaces.

        Raises:
            OtherAnswerError: The earlier run's text goes on after the last answer.
        """
        if self.has_unchecked_text:
            raise OtherAnswerError
        self.flush()
        assert self._stream is not None
        with suppress(OSError):  # a pipe cannot be synchronised
            os.fsync(self._stream.fileno())
        self._stream.close()
        if self._set_aside:
            self._set_aside.unlink()

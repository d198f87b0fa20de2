"""Reads text files as lines and lines as fields, and writes files atomically."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from deductive._util.limits import LONGEST_LINE
from deductive.errors import InputError

STANDARD_INPUT = STANDARD_OUTPUT = "-"

# A strict decoder fails for a whole block, good lines included. Marking the spot with a lone surrogate,
# which no valid text holds, lets the error wait for its own line.
_UNDECODABLE = "\udcff"
_MARK_UNDECODABLE = "deductive.mark"


def _mark_undecodable(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return _UNDECODABLE, error.end


codecs.register_error(_MARK_UNDECODABLE, _mark_undecodable)


def display_name(path: str | os.PathLike[str]) -> str:
    """What messages call the file."""
    name = os.fspath(path)
    return "<stdin>" if name == STANDARD_INPUT else name


def read_lines(path: str | os.PathLike[str], encoding: str = "utf-8") -> Iterator[str]:
    """The lines of a file, each as soon as it arrives, without its LF or CRLF or a byte order mark.

    `-` is standard input, and a `.gz` file is decompressed. Whatever keeps a line from being read raises
    `InputError`, after the lines before it.
    """
    return _read(path, encoding, _checked_lines)


def read_sentence_lines(path: str | os.PathLike[str], encoding: str = "utf-8") -> Iterator[str]:
    """Read a file of sentences as `read_lines` does, but keep each line's end, and allow stray NULs and CRs.

    The caller checks each line with `stray_character`, so that one bad line need not end the run. A file that is in
    another encoding, or whose lines all end in CR, still raises `InputError`.
    """
    return _read(path, encoding, _sentence_lines)


def stray_character(line: str) -> str | None:
    """Describe the NUL or lone carriage return in a line, and the remedy; or return None if it has neither."""
    if "\0" in line:
        return "a NUL character; remove it, or if the whole file is UTF-16, pass --encoding utf-16"
    if "\r" in line.replace("\r\n", "").rstrip("\r"):
        return "a carriage return (CR) without a line feed; remove it, or make it a line end"
    return None


def _read(
    path: str | os.PathLike[str], encoding: str, checked: Callable[[Iterable[str], str, str], Iterator[str]]
) -> Iterator[str]:
    """Open and decode a file, and yield its lines through `checked`. Any failure becomes an `InputError`."""
    name = display_name(path)
    try:
        with (
            open_bytes(os.fspath(path)) as stream,
            io.TextIOWrapper(stream, encoding, _MARK_UNDECODABLE, newline="\n") as text,
        ):
            yield from checked(iter(partial(text.readline, LONGEST_LINE + 3), ""), name, encoding)
    except LookupError:
        raise InputError(
            f"{name}: unknown encoding {encoding!r}; give --encoding a name such as utf-8, utf-16 or latin-1"
        ) from None
    except UnicodeError as error:
        raise InputError(f"{name}:1: {_wrong_encoding(encoding)} ({error})") from None
    except gzip.BadGzipFile as error:
        raise InputError(f"{name}: not valid gzip ({error}); if it is plain text, drop the .gz") from None
    except (EOFError, zlib.error):
        raise InputError(f"{name}: the gzip data is truncated or damaged; copy the file again") from None
    except IsADirectoryError:
        raise InputError(f"{name}: this is a directory; name the files in it") from None
    except FileNotFoundError:
        raise InputError(f"{name}: no such file; check the name and the working directory") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror or error}") from None


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write text in UTF-8, as `write_bytes` does."""
    if os.fspath(path) == STANDARD_INPUT:
        sys.stdout.write(text)
    else:
        write_bytes(path, text.encode())


def write_bytes(path: str | os.PathLike[str], data: bytes) -> None:
    """Write a file atomically: if that fails, `InputError` is raised and an older file is left as it was.

    `-` is standard output, and a `.gz` file is compressed.
    """
    import shutil
    import tempfile
    from pathlib import Path

    if os.fspath(path) == STANDARD_INPUT:
        sys.stdout.buffer.write(data)
        return
    target = Path(path)
    data = gzip.compress(data, mtime=0) if target.suffix.lower() == ".gz" else data
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(data)  # a pipe or a device cannot be replaced
            return
        target = target.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".deductive-") as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: cannot be written: {error.strerror or error}") from None


def split_lines(text: str, name: str) -> Iterator[str]:
    """The lines that `read_lines` would give for a file of this text and name."""
    return _checked_lines(io.StringIO(text, newline="\n"), name, "utf-8")


def split_fields(line: str) -> list[str]:
    """Split at spaces, tabs and line ends. Unlike `str.split`, this leaves a no-break space inside its word."""
    fields = line.replace("\t", " ").replace("\n", " ").replace("\r", " ").split(" ")
    return fields if all(fields) else list(filter(None, fields))


def open_bytes(path: str) -> io.BufferedReader | gzip.GzipFile:
    """Open a file for reading bytes. `-` is standard input, and a `.gz` file is decompressed."""
    if path == STANDARD_INPUT:
        # Not sys.stdin: the interpreter aborts at exit if a daemon thread is holding that object's lock.
        return open(0, "rb", closefd=False)
    if path.lower().endswith(".gz"):
        return gzip.open(path)
    return open(path, "rb")  # noqa: PTH123 (pathlib is slow to import)


def _checked_lines(lines: Iterable[str], name: str, encoding: str) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if line == "\ufeff":
            return
        # Files joined with `cat` have byte order marks on later lines too.
        line = line.rstrip("\r\n").removeprefix("\ufeff")
        if len(line) > LONGEST_LINE or "\0" in line or "\r" in line or _UNDECODABLE in line:
            raise InputError(f"{name}:{number}: {_fault(line, encoding)}")
        yield line


def _sentence_lines(lines: Iterable[str], name: str, encoding: str) -> Iterator[str]:
    has_text = False
    for number, line in enumerate(lines, 1):
        if line == "\ufeff":
            return
        bare = line.rstrip("\r\n")
        # In UTF-16 each letter of the Latin alphabet has a NUL, and one stands just before the line feed.
        is_utf16 = not has_text and bare.endswith("\0") and 3 * bare.count("\0") >= len(bare) > 3
        has_only_crs = number == 1 and "\r" in bare and not line.endswith("\n")
        if len(bare) > LONGEST_LINE or _UNDECODABLE in bare or is_utf16 or has_only_crs:
            raise InputError(f"{name}:{number}: {_fault(bare, encoding)}")
        has_text = has_text or (bool(bare) and "\0" not in bare)
        yield line.removeprefix("\ufeff") if number == 1 else line


def _fault(line: str, encoding: str) -> str:
    """Why a line cannot be read."""
    if len(line) > LONGEST_LINE:
        return f"a line may have at most {LONGEST_LINE:,} characters; break it up"
    if "\0" in line:
        return (
            f"NUL characters, so this is not {encoding} text; "
            "if it is UTF-16, pass --encoding utf-16, and if it is compressed, unpack it"
        )
    if _UNDECODABLE in line:
        return _wrong_encoding(encoding)
    return "a carriage return (CR) without a line feed; save the file with LF or CRLF line endings"


def _wrong_encoding(encoding: str) -> str:
    return f"not valid {encoding}; name the file's encoding with --encoding, such as cp1252 or utf-16-le"

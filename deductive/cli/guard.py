"""Keeps a command from destroying files. It knows every file that any command reads or writes.

Before a command starts, the guard refuses an output that is also an input, that is also another output, that cannot be
written, or that another run is writing. Files are compared by identity, so links and redirections hide nothing.
"""

import argparse
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from deductive._util.files import STANDARD_INPUT, STANDARD_OUTPUT
from deductive.errors import InputError

# Every option of any command that can name a file, by its name in the parsed arguments.
INPUT_OPTIONS = ("files", "grammar", "versus", "gold", "test", "dev", "heads", "params", "words", "sentences")
PLUGIN_OPTIONS = ("rules", "semiring", "strategy", "split")
OUTPUT_OPTIONS = ("output", "chart_html", "plot")

_NAMES_OF_STANDARD_OUTPUT = ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")
# How long to wait for a lock. The worker processes of a killed run hold its lock until they notice that it is gone.
LOCK_SECONDS = 0.25
# A name has at most 255 bytes on most file systems, and our hidden files' names are longer than the output's.
LONGEST_STEM = 200


class _Output(NamedTuple):
    """A file's path or descriptor, and how the user asked for it."""

    file: str | int
    name: str


@contextmanager
def guarded(command: str, options: argparse.Namespace) -> Iterator[None]:
    """Check the command's outputs, and lock them against other runs while it works.

    Raises:
        InputError: An output would destroy an input or another output, cannot be written, or is locked.
    """
    for option in OUTPUT_OPTIONS:
        if vars(options).get(option) in _NAMES_OF_STANDARD_OUTPUT:
            setattr(options, option, STANDARD_OUTPUT)  # so that a file that the shell opened is not replaced
    outputs = list(_outputs(command, options))
    paths = [output.file for output in outputs if isinstance(output.file, str)]
    for path in paths:
        _check_writable(path)
    _check_distinct(outputs, options)
    with ExitStack() as locks:
        for path in filter(is_file_or_new, paths):
            locks.enter_context(_locked(path))
        yield


def is_file_or_new(path: str) -> bool:
    """Whether the path is a regular file or does not exist yet, and so is not standard output, a pipe or a device."""
    return path != STANDARD_OUTPUT and (Path(path).is_file() or not Path(path).exists())


def checkpoint_of(model: str) -> str | None:
    """The path at which training saves its progress towards this model, or None if the model goes to a stream."""
    return f"{model}.checkpoint" if is_file_or_new(model) else None


def hidden_beside(path: str, purpose: str) -> Path:
    """The path of a hidden file that accompanies an output, such as its lock or its record for `--resume`."""
    target = Path(path).resolve()
    name = os.fsencode(target.name)
    stem = target.name if len(name) <= LONGEST_STEM else f"{zlib.crc32(name):08x}"
    return target.with_name(f".{stem}.deductive-{purpose}")


def _outputs(command: str, options: argparse.Namespace) -> Iterator[_Output]:
    """Yield everything that the command will write, including the files that it makes beside those named."""
    named = {option: vars(options).get(option) for option in OUTPUT_OPTIONS}
    if "output" not in options or STANDARD_OUTPUT in named.values():
        yield _Output(1, "standard output")
    for option, path in named.items():
        if path is not None and path != STANDARD_OUTPUT:
            yield _Output(path, f"--{option.replace('_', '-')} {path}")
    if command == "train" and (checkpoint := checkpoint_of(options.output)):
        yield _Output(checkpoint, f"the checkpoint {checkpoint}")
    elif command in ("convert", "reestimate") and options.output != STANDARD_OUTPUT:
        from deductive.grammar.formats.file_names import lexicon_beside

        if lexicon := lexicon_beside(options.output):
            yield _Output(lexicon, f"the lexicon {lexicon}")


def _inputs(options: argparse.Namespace) -> Iterator[str | int]:
    """Yield the path or descriptor of everything that the command may read."""
    from deductive._util.plugins import is_plugin, path_and_name
    from deductive.treebank.folders import files_in

    yield 0
    paths = [path for path in _values(options, INPUT_OPTIONS) if path != STANDARD_INPUT]
    yield from (os.fspath(file) for path in paths for file in files_in(path))
    if "grammar" in options:
        from deductive.grammar.formats.file_names import lexicon_beside
        from deductive.grammar.grammar import ENGLISH_MODEL

        yield ENGLISH_MODEL
        yield from (lexicon for lexicon in map(lexicon_beside, paths) if lexicon and Path(lexicon).exists())
    yield from (path_and_name(spelling)[0] for spelling in _values(options, PLUGIN_OPTIONS) if is_plugin(spelling))


def _values(options: argparse.Namespace, names: tuple[str, ...]) -> Iterator[str]:
    """The strings that these options were given, however often each was repeated."""
    pending: list[Any] = [vars(options).get(name) for name in names]
    while pending:
        if isinstance(value := pending.pop(), list):
            pending += value
        elif isinstance(value, str):
            yield value


def _identity(file: str | int) -> object:
    """A value that is equal for all the names of one file. It is None for a pipe, a device or a closed descriptor."""
    try:
        status = os.stat(file)  # noqa: PTH116 (pathlib takes no descriptor)
    except OSError:
        return os.path.normcase(os.path.realpath(file)) if isinstance(file, str) else None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _check_distinct(outputs: list[_Output], options: argparse.Namespace) -> None:
    """Refuse an output that is the same file as another output, or as an input."""
    written: dict[object, _Output] = {}
    for output in outputs:
        if (identity := _identity(output.file)) is None:
            continue
        if identity in written:
            raise InputError(f"{written[identity].name} and {output.name} are the same file; give each its own")
        written[identity] = output
    if not written:
        return
    for file in _inputs(options):
        if clash := written.get(_identity(file)):
            name = "standard input" if file == 0 else f"the input {file}"
            raise InputError(f"{clash.name} would write over {name}; name another file to write")


def _check_writable(path: str) -> None:
    """Refuse a path that cannot be written, so that long work does not end with nowhere to put its result."""
    target = Path(path)
    if target.is_dir() or path.endswith(("/", os.sep)):
        raise InputError(f"{path}: this is a directory; name a file in it")
    if not os.access(target if target.exists() else Path(os.path.realpath(path)).parent, os.W_OK):
        raise InputError(f"{path}: cannot be written; check that its folder exists, and that you may write there")


@contextmanager
def _locked(path: str) -> Iterator[None]:
    """Hold a lock for an output. It is on a hidden file beside the output, which may itself be replaced."""
    from filelock import FileLock, Timeout

    lock_file = hidden_beside(path, "lock")
    lock = FileLock(lock_file)
    try:
        lock.acquire(LOCK_SECONDS)
    except Timeout:
        raise InputError(f"{path}: another run is writing this file; wait for it, or name another file") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be written, as no file can be made beside it: {error.strerror}") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release, and not before
            lock_file.unlink()
        lock.release()

"""The record that lets `parse --resume` skip the lines that have answers, without parsing them again.

It is a hidden JSON file beside the output. It holds the number and the digest of the input lines that are answered, the
size and the digest of their answers, and a digest of the grammar and the options. Lines that it does not cover are
parsed again, and their answers are compared with those in the file.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import time
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from deductive._util.files import write_text
from deductive._util.plugins import plugin_files
from deductive.cli.answer_file import AnswerFile
from deductive.cli.guard import hidden_beside
from deductive.cli.options import split_files
from deductive.cli.sentences import Chunk, Line
from deductive.cli.terminal import report
from deductive.errors import InputError
from deductive.grammar.grammar import ENGLISH_MODEL, Grammar

FORMAT_VERSION = 1
# The record is written at most this often.
INTERVAL_SECONDS = 1.0
# The options that say where things are and how many cores there are. No answer depends on them.
_INCIDENTAL = ("files", "grammar", "output", "resume", "jobs", "scheduler")


class _Record(NamedTuple):
    version: int
    job: str
    lines: int
    lines_digest: str
    size: int
    answers_digest: str


def job_digest(grammar: Grammar, options: argparse.Namespace) -> str:
    """Compute a digest of everything that the answers depend on, apart from the sentences."""
    from deductive._util.version import release

    rules = grammar.rules
    settings = {name: value for name, value in sorted(vars(options).items()) if name not in _INCIDENTAL}
    names = (grammar.start, grammar.parent_form, rules.nonterminals, rules.terminals)
    digest = hashlib.sha256(ascii((release(), settings, names)).encode())
    for column in (rules.parents, rules.lengths, rules.children, rules.log_weights):
        digest.update(column.tobytes())
    # A model is more than its rules. Unlike a grammar it never comes through a pipe, so it can be read again.
    models = (split_files(options)[0] or [ENGLISH_MODEL]) if grammar.trained else []
    for path in (*models, *plugin_files()):
        digest.update(Path(path).read_bytes())
    return digest.hexdigest()


class Progress:
    """Tracks how many lines a run has answered, and reads and writes the record of that."""

    def __init__(self, file: AnswerFile, job: str) -> None:
        self._file, self._job, self._path = file, job, hidden_beside(file.name, "resume")
        self._digest = hashlib.sha256()
        # The number and the digest of all the lines up to the end of a chunk: for each chunk that is being parsed,
        # and for the last one that was answered.
        self._under_way: deque[tuple[int, str]] = deque()
        self._answered = 0, self._digest.hexdigest()
        self._next_store = 0.0

    def _add_to_digest(self, lines: Sequence[Line]) -> None:
        self._digest.update("".join([f"{line.start} {len(line.text)} {line.text}" for line in lines]).encode())

    def _read_record(self) -> _Record | None:
        """Read the record of an earlier run. Return None if it is missing, damaged or in another format."""
        try:
            record = _Record(**json.loads(self._path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        is_sound = record.version == FORMAT_VERSION and isinstance(record.lines, int) and isinstance(record.size, int)
        return record if is_sound and min(record.lines, record.size) >= 0 else None

    def skip_answered(self, chunks: Iterator[Chunk]) -> tuple[int, Iterator[Chunk]]:
        """Skip the lines that the record covers, and return their number and the remaining chunks.

        Raises:
            InputError: The grammar, the options or those lines have changed since the record was written.
        """
        record = self._read_record()
        if record is None or not self._file.skip(record.size, record.answers_digest):
            if self._file.has_unchecked_text:
                report(f"{self._file.name}: there is no record of the run that wrote it, so each answer is checked")
            return 0, chunks
        if record.job != self._job:
            raise self._changed("the grammar, the options or the version of deductive")
        rest: list[Chunk] = []
        if record.lines:
            for first, lines in chunks:
                answered = record.lines - first
                self._add_to_digest(lines[:answered])
                if len(lines) >= answered:
                    rest = [Chunk(record.lines, lines[answered:])]
                    break
        if self._digest.hexdigest() != record.lines_digest:
            raise self._changed(f"the first {record.lines:,} sentences")
        self._answered = record.lines, record.lines_digest
        return record.lines, chain((chunk for chunk in rest if chunk.lines), chunks)

    def _changed(self, what: str) -> InputError:
        return InputError(
            f"{self._file.name}: there has been a change to {what} since its answers were written. Run without "
            f"--resume to start again, or remove {self._path} to have each answer checked and kept if it is still right"
        )

    def noted(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """Yield the same chunks, noting their lines. The caller calls `chunk_is_answered` for each, in order."""
        for chunk in chunks:
            self._add_to_digest(chunk.lines)
            self._under_way.append((chunk.first + len(chunk.lines), self._digest.hexdigest()))
            yield chunk

    def chunk_is_answered(self) -> None:
        """Note that the oldest unanswered chunk's answers are written, and store the record if that is due."""
        self._answered = self._under_way.popleft()
        if time.monotonic() >= self._next_store and not self._file.has_unchecked_text:
            self.store()

    def store(self) -> None:
        record = _Record(FORMAT_VERSION, self._job, *self._answered, self._file.size, self._file.digest.hexdigest())
        write_text(self._path, json.dumps(record._asdict()))
        self._next_store = time.monotonic() + INTERVAL_SECONDS

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

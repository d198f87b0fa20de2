"""The main loop of `parse`: it hands chunks to threads, processes or a cluster, and writes the answers in order."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Iterator
from itertools import chain

from deductive._util.files import STANDARD_OUTPUT
from deductive._util.limits import WINDOW
from deductive._util.wording import counted
from deductive.cli.answer_file import AnswerFile, OtherAnswerError
from deductive.cli.guard import is_file_or_new
from deductive.cli.options import is_one_document, spreader
from deductive.cli.parse_job import Answer, ParseJob
from deductive.cli.resuming import Progress, job_digest
from deductive.cli.sentences import Chunk, Sentences
from deductive.cli.terminal import Output, report
from deductive.engine.solver.batching import thread_count
from deductive.engine.solver.parallel import forked, ordered_results
from deductive.errors import InputError

# Threads that keep the cores less busy than this are waiting for Python's lock.
BUSY_ENOUGH = 0.93


def _worker_answers(job: ParseJob, results: list[Answer | Chunk | InputError]) -> Iterator[Answer]:
    """Yield the answers that a worker returned for one chunk. Lines that it refused are tried again here."""
    for result in results:
        if isinstance(result, InputError):
            raise result
        if isinstance(result, Chunk):
            yield from job.answers(result, 1)
        else:
            yield result


def _answers(job: ParseJob, chunks: Iterator[Chunk], options: argparse.Namespace) -> Iterator[Iterator[Answer]]:
    """Yield an iterator over the answers of each chunk, in the order of the input.

    Without a cluster, the work starts on threads. If a full chunk leaves the cores idle, the time is going to Python
    and not to the kernels. Then, if another full chunk follows, the rest of the input goes to forked processes.
    """
    if options.scheduler:
        with spreader(options) as spread:
            for results in spread(job, chunks):
                yield _worker_answers(job, results)
        return
    jobs = thread_count(options.jobs)
    may_fork = jobs > 1 and sys.platform == "linux" and not (job.is_terminal or is_one_document(options))
    for chunk in chunks:
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        yield job.answers(chunk, jobs)
        is_idle = time.process_time() - cpu_start < BUSY_ENOUGH * jobs * (time.perf_counter() - wall_start)
        if may_fork and is_idle and len(chunk.lines) == WINDOW and (following := next(chunks, None)):
            if len(following.lines) < WINDOW:
                yield job.answers(following, jobs)
                continue
            with forked(job, jobs) as submit:
                for results in ordered_results(submit, chain([following], chunks), 2 * jobs):
                    yield _worker_answers(job, results)


class _Run:
    """Writes a job's answers to standard output or to a file, and its messages to standard error."""

    def __init__(self, job: ParseJob, output: Output) -> None:
        options = job.options
        self._job, self._output, self.any_refused = job, output, False
        self._file = AnswerFile(options.output, options.resume) if options.output != STANDARD_OUTPUT else None
        self._progress = None
        if self._file and is_file_or_new(options.output) and not is_one_document(options):
            self._progress = Progress(self._file, job_digest(job.grammar, options))

    def answer(self, chunks: Iterator[Chunk]) -> None:
        """Parse the chunks and write their answers. With `--resume`, first skip the lines that already have answers."""
        job, file, progress = self._job, self._file, self._progress
        if progress and job.options.resume:
            skipped, chunks = progress.skip_answered(chunks)
            self._output.advance(skipped)
        for answers in _answers(job, progress.noted(chunks) if progress else chunks, job.options):
            try:
                for answer in answers:
                    self._write(answer)
            except InputError:
                if file and self._output.done:
                    file.flush()
                raise
            if file:
                file.flush()
            if progress:
                progress.chunk_is_answered()
        if is_one_document(job.options):
            self._write(Answer(job.writer.finish(), (), lines=0))

    def _write(self, answer: Answer) -> None:
        if self._job.is_terminal:
            for shown in answer.shown:
                self._output.write(shown)
        elif self._file is None:
            self._output.write_text(answer.text)
        else:
            try:
                self._file.write(answer.text)
            except OtherAnswerError:
                first = self._output.done + 1
                if answer.lines == 1:
                    which = f"answer {first:,}"
                else:
                    which = f"one of the {answer.lines:,} answers from {first:,}"
                raise self._mismatch(f"{which} in it is not what this command gives") from None
        for message in answer.messages:
            report(message)
        self.any_refused |= answer.refused
        self._output.advance(answer.lines)

    def complete(self) -> None:
        """Close the output file, and remove the record of progress unless this run was resumed.

        A resumed run keeps its record, so that the same command, given again, finds at once that all is done.
        """
        if self._file:
            try:
                self._file.complete()
            except OtherAnswerError:
                count = counted(self._output.done, "sentence")
                raise self._mismatch(f"it goes on after the answers for the {count}") from None
        if self._progress and self._job.options.resume:
            self._progress.store()
        elif self._progress:
            self._progress.discard()

    def _mismatch(self, why: str) -> InputError:
        """Make the error for a file that `--resume` cannot continue, because another command wrote it."""
        return InputError(
            f"{self._job.options.output}: {why}, so it is left as it is; "
            "resume with the same sentences, grammar and options, or name another file"
        )


def parse_all(job: ParseJob, sentences: Sentences) -> bool:
    """Answer all the sentences, and say whether any was refused."""
    with Output("sentences", None if sentences.are_typed else sentences.count) as output:
        run = _Run(job, output)
        run.answer(sentences.chunks())
        run.complete()
    return run.any_refused

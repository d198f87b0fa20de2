"""Where `parse` runs its chunks, and where their answers go."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Iterable, Iterator
from itertools import chain

from deductive.cli.options import is_one_document, spreader
from deductive.cli.parse_job import Answer, ParseJob
from deductive.cli.resuming import AnswerFile
from deductive.cli.sentences import Chunk, Sentences
from deductive.cli.terminal import Output, as_text, report
from deductive.engine.batching import thread_count
from deductive.errors import InputError
from deductive.limits import WINDOW
from deductive.spreading import forked, in_turn

# Threads that keep the cores less busy than this are waiting for Python's lock.
BUSY_ENOUGH = 0.93


def _gathered(job: ParseJob, results: Iterable[list[Answer | Chunk | InputError]]) -> Iterator[Iterator[Answer]]:
    def answers(result: list[Answer | Chunk | InputError]) -> Iterator[Answer]:
        for own in result:
            if isinstance(own, InputError):
                raise own
            yield from job.answers(own, 1) if isinstance(own, Chunk) else [own]

    return map(answers, results)


def _answers(job: ParseJob, chunks: Iterator[Chunk], options: argparse.Namespace) -> Iterator[Iterator[Answer]]:
    """By chunk. A long input moves from threads to processes if Python, and not the kernels, takes the time."""
    if options.scheduler:
        with spreader(options) as spread:
            yield from _gathered(job, spread(job, chunks))
        return
    jobs = thread_count(options.jobs)
    may_fork = jobs > 1 and sys.platform == "linux" and not (job.is_terminal or is_one_document(options))
    for chunk in chunks:
        wall, busy = time.perf_counter(), time.process_time()
        yield job.answers(chunk, jobs)
        is_idle = time.process_time() - busy < BUSY_ENOUGH * jobs * (time.perf_counter() - wall)
        if may_fork and is_idle and len(chunk.lines) == WINDOW and (following := next(chunks, None)):
            if len(following.lines) < WINDOW:
                yield job.answers(following, jobs)
                continue
            with forked(job, jobs) as submit:
                yield from _gathered(job, in_turn(submit, chain([following], chunks), 2 * jobs))


def _resumed(job: ParseJob, chunks: Iterator[Chunk], file: AnswerFile, output: Output) -> Iterator[Chunk]:
    """Skips the lines that have answers. The first and the last are parsed again, to see that this is the same job."""
    options = job.options
    done = file.finished(bool(options.kbest or options.samples) and options.format in ("text", "tree"))
    end = 0
    for chunk in chunks:
        end = chunk.first + len(chunk.lines)
        for number, text in {0: done.first, done.answers - 1: done.last}.items() if done.answers else ():
            if chunk.first <= number < end:
                line = chunk.lines[number - chunk.first]
                if next(job.answers(Chunk(number, [line]), 1)).text != text:
                    raise InputError(
                        f"{options.output}: its answer for {line.file}:{line.number} is not this command's; "
                        "resume with the same sentences, grammar and options, or name another file"
                    )
        skipped = min(len(chunk.lines), max(0, done.answers - chunk.first))
        output.advance(skipped)
        if skipped < len(chunk.lines):
            return chain([Chunk(chunk.first + skipped, chunk.lines[skipped:])], chunks)
    if end < done.answers:
        raise InputError(f"{options.output}: it has {done.answers:,} answers, and there are only {end:,} sentences")
    return iter(())


def parse_all(job: ParseJob, sentences: Sentences) -> bool:
    """Whether any was refused."""
    options, refused = job.options, False
    file = AnswerFile(options.output) if options.output != "-" else None
    with Output("sentences", None if sentences.are_typed else sentences.count) as output:
        chunks = _resumed(job, sentences.chunks(), file, output) if options.resume and file else sentences.chunks()
        for answers in _answers(job, chunks, options):
            try:
                for answer in answers:
                    if job.is_terminal:
                        for shown in answer.shown:
                            output.write(shown)
                    else:
                        (file.write if file else output.write_text)(answer.text)
                    for message in answer.messages:
                        report(message)
                    refused |= answer.refused
                    output.advance(answer.lines)
            except InputError:
                if file and output.done:
                    file.flush()
                raise
            if file:
                file.flush()
        for shown in job.writer.finish() if is_one_document(options) else ():
            (file.write if file else output.write_text)(as_text(shown))
    if file:
        file.complete()
    return refused

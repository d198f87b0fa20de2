"""The `check` command, which reports a grammar's faults, once or after each save."""

from __future__ import annotations

import argparse
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from deductive._util.files import STANDARD_INPUT
from deductive.cli.options import (
    add_corpus_section,
    add_format_option,
    add_grammar_section,
    add_limits_section,
    grammar_files,
    section,
)
from deductive.cli.terminal import report
from deductive.errors import DeductiveError, OptionError

if TYPE_CHECKING:
    from deductive.workbench.checking import Report

SUMMARY = "Find a grammar's faults, and see how it does on a word list and on sentences."
POLL_SECONDS = 0.015


def add_options(command: argparse.ArgumentParser) -> None:
    add_grammar_section(command, takes_only_grammars=True)
    add = section(command, "checks")
    add("--words", metavar="FILE", help="check that the grammar generates all the words in FILE, and no others")
    add(
        "--sentences",
        metavar="FILE",
        help="parse the sentences in FILE, and report their perplexity, those without a parse, and the unused rules",
    )
    add("--watch", action="store_true", help="check again whenever one of the files is saved, until Ctrl-C")
    add_format_option(section(command, "output"))
    add_corpus_section(command, scheduler=False)
    add_limits_section(command, max_items=False)


def run(options: argparse.Namespace) -> int:
    from deductive.grammar import Grammar
    from deductive.grammar.formats.file_names import with_lexicons

    paths = grammar_files(options, options.files)
    files = [*with_lexicons(paths), *filter(None, (options.words, options.sentences))]
    if files.count(STANDARD_INPUT) > 1 or (options.watch and STANDARD_INPUT in files):
        raise OptionError("standard input can be read only once: name the files")
    if options.watch and not paths:
        raise OptionError("--watch needs grammar files to watch")

    from deductive.workbench.checking import check

    names = ("words", "sentences", "start", "raw_weights", "encoding", "max_length", "jobs")
    sources: Sequence[str | Grammar] = paths or [Grammar.english(start=options.start)]
    run_check = partial(check, *sources, **{name: vars(options)[name] for name in names})
    if options.watch:
        _watch(files, run_check, options.format)
        return 0
    result = run_check()
    _write(result, None, options.format, is_watched=False)
    return 1 if result.faults else 0


def _write(result: Report, before: Report | None, form: str, is_watched: bool) -> None:
    from deductive.display.reports import report_lines, report_record

    if form == "json":
        print(json.dumps(report_record(result), ensure_ascii=False), flush=True)
    else:
        heading = [f"\n{time.strftime('%H:%M:%S')}"] if is_watched else []
        print("\n".join([*heading, *report_lines(result, before, is_watched)]), flush=True)


def _watch(files: Sequence[str], run_check: Callable[[], Report], form: str) -> None:
    """Check the grammar after each save, and print what has changed. An error does not end the watch."""
    before = None
    for _ in _saves(files):
        try:
            result = run_check()
        except DeductiveError as error:
            report(f"error: {error}")
        else:
            _write(result, before, form, True)
            before = result


def _stamp(path: str) -> tuple[int, ...] | None:
    """A value that changes whenever the file is saved. It is None while the file is missing."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _saves(files: Sequence[str]) -> Iterator[None]:
    """Yield once at the start, and again after each change to the files.

    An editor may empty a file before it writes the new text, so a change counts only when two polls in a row agree.
    """
    checked, latest = None, [*map(_stamp, files)]
    while True:
        time.sleep(POLL_SECONDS)
        earlier, latest = latest, [*map(_stamp, files)]
        if earlier == latest != checked:
            checked = latest
            yield

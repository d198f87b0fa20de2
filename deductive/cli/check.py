"""The `check` command."""

from __future__ import annotations

import argparse
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from deductive._util.files import STANDARD_INPUT
from deductive.cli.options import add_grammar_files, add_sentence_options, grammar_files
from deductive.cli.terminal import report
from deductive.errors import DeductiveError, OptionError

if TYPE_CHECKING:
    from deductive.workbench.checking import Report

SUMMARY = "Find a grammar's faults, and see how it does on a word list and on sentences."
POLL_SECONDS = 0.015


def add_options(command: argparse.ArgumentParser) -> None:
    add_grammar_files(command)
    add_sentence_options(command)
    add = command.add_argument
    add("--words", metavar="FILE", help="the words that the grammar must have, and no others")
    add("--sentences", metavar="FILE", help="also give their perplexity, those not covered, and the rules not used")
    add("--watch", action="store_true", help="check again whenever a file is saved, until Ctrl-C")
    add("--format", choices=("text", "json"), default="text", help="(default: %(default)s)")


def run(options: argparse.Namespace) -> int:
    from deductive.grammar import Grammar
    from deductive.grammar.formats.detection import with_lexicons

    paths = grammar_files(options, options.files)
    files = [*with_lexicons(paths), *filter(None, (options.words, options.sentences))]
    if files.count(STANDARD_INPUT) > (not options.watch):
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
    _write(found := run_check(), None, options.format, False)
    return int(bool(found.faults))


def _write(found: Report, before: Report | None, form: str, is_watched: bool) -> None:
    from deductive.display.reports import report_lines, report_record

    if form == "json":
        print(json.dumps(report_record(found), ensure_ascii=False), flush=True)
    else:
        heading = [f"\n{time.strftime('%H:%M:%S')}"] * is_watched
        print("\n".join([*heading, *report_lines(found, before, is_watched)]), flush=True)


def _watch(files: Sequence[str], run_check: Callable[[], Report], form: str) -> None:
    before = None
    for _ in _saves(files):
        try:
            found = run_check()
        except DeductiveError as error:
            report(f"error: {error}")
        else:
            _write(found, before, form, True)
            before = found


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _saves(files: Sequence[str]) -> Iterator[None]:
    """Yields at once, and after each change. An editor may empty a file before it writes, so a change must last."""
    checked, latest = None, [*map(_stamp, files)]
    while True:
        time.sleep(POLL_SECONDS)
        earlier, latest = latest, [*map(_stamp, files)]
        if earlier == latest != checked:
            checked = latest
            yield

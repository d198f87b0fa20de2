"""The `surprisal` command, which gives each token's surprisal from prefix probabilities."""

import argparse
from itertools import compress
from typing import Any

from deductive._util.wording import MOST_NAMED, counted
from deductive.cli.options import (
    add_corpus_section,
    add_grammar_section,
    add_input_section,
    add_limits_section,
    read_inputs,
    read_markup,
    section,
)

SUMMARY = "Write each token's surprisal in bits, given the tokens before it."


def add_options(command: argparse.ArgumentParser) -> None:
    add_input_section(command)
    add_grammar_section(command)
    add = section(command, "output")
    add(
        "--format",
        choices=("text", "tsv", "json"),
        default="text",
        help="text (default) has each token and its bits; tsv and json add its position and whether it is unknown",
    )
    add(
        "--by",
        choices=("token", "word"),
        default="token",
        help="give a row to each token (default), or to each word as typed, summing over its tokens",
    )
    add_corpus_section(command, scheduler=False)
    add_limits_section(command, max_items=False)


def run(options: argparse.Namespace) -> int:
    from deductive.cli.terminal import Output, report

    grammar, sentences = read_inputs(options)

    from deductive.display.surprisals import COLUMNS, surprisal_text
    from deductive.parser.prefixes import PrefixParser

    parser, markup = PrefixParser(grammar, max_length=options.max_length), read_markup(options, grammar)
    status, number = 0, 0
    unknown = _UnknownWords()
    with Output("sentences", None if sentences.are_typed else sentences.count) as output:
        if options.format == "tsv":
            output.write("\t".join(COLUMNS))
        for lines in sentences.batches():
            passages: list[Any] = [line.read(markup) for line in lines]
            for line, surprisals in zip(lines, parser.surprisals_all(passages, options.jobs), strict=True):
                number += 1
                if (text := surprisal_text(surprisals, number, options.format, options.by == "word")) is not None:
                    output.write(text)
                if surprisals.refusal:
                    report(f"{line.file}:{line.number}: refused: {surprisals.refusal}")
                    status = 1
                for token in compress(surprisals.tokens, surprisals.unknown):
                    unknown.add(token, f"{line.file}:{line.number}")
                output.advance()
    if unknown.count:
        report(unknown.summary("each is scored as its class" if grammar.trained else "each has infinite surprisal"))
    return status


class _UnknownWords:
    """How many tokens the grammar lacks, and where the first few different ones are."""

    def __init__(self) -> None:
        self.count = 0
        self._places: dict[str, str] = {}

    def add(self, token: str, place: str) -> None:
        self.count += 1
        if len(self._places) < MOST_NAMED:
            self._places.setdefault(token, place)

    def summary(self, consequence: str) -> str:
        examples = ", ".join(f"{token!r} ({place})" for token, place in self._places.items())
        others = ", …" if len(self._places) == MOST_NAMED else ""
        return f"{counted(self.count, 'unknown word')}: {examples}{others}; {consequence}"

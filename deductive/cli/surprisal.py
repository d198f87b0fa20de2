"""The `surprisal` command."""

import argparse
from itertools import compress
from typing import Any

from deductive._util.wording import MOST_NAMED, counted
from deductive.cli.options import add_input_options, read_inputs, read_markup

SUMMARY = "Write each token's surprisal in bits, given the tokens before it."


def add_options(command: argparse.ArgumentParser) -> None:
    add_input_options(command)
    add = command.add_argument_group("output").add_argument
    add("--format", choices=("text", "tsv", "json"), default="text", help="(default: %(default)s)")
    add("--by", choices=("token", "word"), default="token", help="word sums the tokens of each word as it was typed")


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
            for line, found in zip(lines, parser.surprisals_all(passages, options.jobs), strict=True):
                number += 1
                if (text := surprisal_text(found, number, options.format, options.by == "word")) is not None:
                    output.write(text)
                if found.refusal:
                    report(f"{line.file}:{line.number}: refused: {found.refusal}")
                    status = 1
                for token in compress(found.tokens, found.unknown):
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

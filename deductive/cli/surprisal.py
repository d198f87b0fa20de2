"""The `surprisal` command."""

import argparse
from itertools import compress

from deductive.cli.options import add_input_options, read_inputs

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
    from deductive.prefixes import PrefixParser

    parser, status, number = PrefixParser(grammar, max_length=options.max_length), 0, 0
    with Output("sentences", None if sentences.are_typed else sentences.count) as output:
        if options.format == "tsv":
            output.write("\t".join(COLUMNS))
        for lines in sentences.batches():
            for line, found in zip(
                lines, parser.surprisals_all([line.text for line in lines], options.jobs), strict=True
            ):
                number += 1
                if (text := surprisal_text(found, line.text, number, options.format, options.by == "word")) is not None:
                    output.write(text)
                if found.refusal:
                    report(f"{line.file}:{line.number}: refused: {found.refusal}")
                    status = 1
                for token in dict.fromkeys(compress(found.tokens, found.unknown)):
                    scored = f", scored as {grammar.terminal_for(token)}" * bool(grammar.trained)
                    report(f"{line.file}:{line.number}: unknown word {token!r}{scored}")
                output.advance()
    return status

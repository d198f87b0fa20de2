"""The `parse` command."""

import argparse

from deductive.cli.options import add_input_options, add_search_options, at_least_one, read_inputs
from deductive.errors import OptionError
from deductive.limits import DEFAULT_MAX_ITEMS

SUMMARY = "Parse one sentence a line, and write one answer a line."


def add_options(command: argparse.ArgumentParser) -> None:
    add_input_options(command)
    command.add_argument(
        "--max-items",
        type=at_least_one,
        metavar="N",
        help=f"refuse sentences for which an agenda derives more items (default: {DEFAULT_MAX_ITEMS})",
    )
    command.add_argument(
        "--backend",
        choices=("dense", "agenda", "interpreter"),
        help="the interpreter compiles nothing (default: the fastest that can run the rules)",
    )
    add_search_options(command)
    add = command.add_argument_group("output").add_argument
    add("--format", choices=("text", "json", "tree", "pretty"), default="text", help="(default: %(default)s)")
    add("--bits", action="store_true", help="print -log2 probabilities instead of natural logs")
    add("--chart", action="store_true", help="dump the chart before each answer")
    add("--stats", action="store_true", help="print the chart's statistics after each answer")


def run(options: argparse.Namespace) -> int:
    from deductive.cli.terminal import Output, report
    from deductive.semirings import as_semiring, shows_best_proof
    from deductive.strategies import as_strategy

    semiring, strategy = as_semiring(options.semiring), as_strategy(options.strategy)
    strategy.check(semiring)
    if options.format in ("tree", "pretty") and not shows_best_proof(semiring):
        raise OptionError(f"--format {options.format} shows the best tree, so it needs --semiring viterbi")
    grammar, sentences = read_inputs(options)

    # Only now, so that a mistake is reported without waiting for numba.
    from deductive.cli.answers import Answers
    from deductive.parser import Parser

    settings = {"max_length": options.max_length, "max_items": options.max_items, "backend": options.backend}
    parser = Parser(grammar, rules=options.rules, semiring=semiring, strategy=strategy, **settings)
    status = 0
    with Output("sentences", None if sentences.are_typed else sentences.count) as output:
        answers = Answers(parser, output, options.format, options.bits, options.chart, options.stats)
        for lines in sentences.batches():
            for line, parse in zip(lines, parser.parse_all([line.text for line in lines], options.jobs), strict=True):
                parse = answers.write(parse)
                if parse.reason and parse.tokens:
                    report(f"{line.file}:{line.number}: {'refused' if parse.refused else 'no parse'}: {parse.reason}")
                status |= parse.refused
                output.advance()
    return status

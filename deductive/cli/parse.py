"""The `parse` command."""

import argparse

from deductive.errors import OptionError
from deductive.files import STANDARD_INPUT
from deductive.limits import DEFAULT_MAX_LENGTH

SUMMARY = "Parse one sentence a line, and write one answer a line."
GRAMMAR_SUFFIXES = (".gr", ".cfg", ".pcfg")


def add_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("files", nargs="*", metavar="FILE", help="sentences (default: standard input); a .gr file is a grammar")
    add = command.add_argument_group("grammar").add_argument
    add("-g", "--grammar", action="append", default=[], metavar="FILE", help="may be repeated (default: English)")
    add("--start", metavar="SYMBOL", help="the start symbol")
    add("--raw-weights", action="store_true", help="do not normalise each parent's weights")
    add("--encoding", default="utf-8", help="of all input files (default: %(default)s)")
    add = command.add_argument_group("search").add_argument
    add("--semiring", default="viterbi", help="viterbi (default), inside, count or boolean")
    add(
        "--strategy",
        default="exhaustive",
        help="exhaustive (default), beam:RATIO or topk:K; add ,merit=inside,retry=no for the textbook forms",
    )
    add("--jobs", type=_at_least_one, metavar="N", help="threads (default: all cores)")
    add(
        "--max-length",
        type=_at_least_one,
        default=DEFAULT_MAX_LENGTH,
        metavar="N",
        help="refuse sentences with more tokens (default: %(default)s)",
    )
    add = command.add_argument_group("output").add_argument
    add("--format", choices=("text", "json", "tree", "pretty"), default="text", help="(default: %(default)s)")
    add("--bits", action="store_true", help="print -log2 probabilities instead of natural logs")
    add("--chart", action="store_true", help="dump the chart before each answer")
    add("--stats", action="store_true", help="print the chart's statistics after each answer")


def _at_least_one(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def run(options: argparse.Namespace) -> int:
    from deductive.cli.sentences import Sentences
    from deductive.cli.terminal import Output, report
    from deductive.grammar import Grammar
    from deductive.semirings import VITERBI, as_semiring
    from deductive.strategies import as_strategy

    semiring, strategy = as_semiring(options.semiring), as_strategy(options.strategy)
    if options.format in ("tree", "pretty") and semiring is not VITERBI:
        raise OptionError(f"--format {options.format} shows the best tree, so it needs --semiring viterbi")
    grammar_files, sentence_files = _sort_files(options)
    sentences = Sentences(sentence_files, options.encoding)
    settings = {"start": options.start, "raw_weights": options.raw_weights}
    if grammar_files:
        grammar = Grammar.read(*grammar_files, encoding=options.encoding, **settings)
    else:
        grammar = Grammar.english(**settings)

    # Only now, so that a mistake is reported without waiting for numba.
    from deductive.cli.answers import Answers
    from deductive.parser import Parser

    parser = Parser(grammar, semiring=semiring, strategy=strategy, max_length=options.max_length)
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


def _sort_files(options: argparse.Namespace) -> tuple[list[str], list[str]]:
    """The grammar files and the sentence files. A grammar that is named twice is read once."""
    named = [path for path in options.files if path.lower().removesuffix(".gz").endswith(GRAMMAR_SUFFIXES)]
    grammars = list(dict.fromkeys(options.grammar + named))
    sentences = [path for path in options.files if path not in named] or [STANDARD_INPUT]
    if STANDARD_INPUT in grammars and STANDARD_INPUT in sentences:
        raise OptionError("with -g -, standard input holds the grammar: name a file of sentences")
    return grammars, sentences

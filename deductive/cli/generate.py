"""The `generate` command."""

import argparse
import json

from deductive._util.limits import DEFAULT_MAX_DEPTH, DEFAULT_MAX_LENGTH
from deductive.cli.options import (
    add_encoding_option,
    add_grammar_files,
    at_least_one,
    grammar_files,
    load_grammar,
    whole_number,
)
from deductive.cli.terminal import Output, report
from deductive.errors import LimitError

SUMMARY = "Write random sentences of a grammar, each after its log probability."


def add_options(command: argparse.ArgumentParser) -> None:
    add_grammar_files(command)
    add_encoding_option(command)
    add = command.add_argument
    add("-n", "--count", type=whole_number, default=1, metavar="N", help="how many (default: %(default)s)")
    add("--seed", type=int, metavar="N", help="for sentences that are the same each time")
    for name, default, what in (("depth", DEFAULT_MAX_DEPTH, "deeper"), ("length", DEFAULT_MAX_LENGTH, "longer")):
        text = f"a {what} draw is drawn again (default: %(default)s)"
        add(f"--max-{name}", type=at_least_one, default=default, metavar="N", help=text)
    formats = ("text", "words", "tree", "pretty", "json")
    add("--format", choices=formats, default="text", help="words is the sentence alone, and tree the tree alone")
    add("--bits", action="store_true", help="print -log2 probabilities instead of natural logs")
    add("--jobs", type=at_least_one, metavar="N", help=argparse.SUPPRESS)


def run(options: argparse.Namespace) -> int:
    from deductive.display.values import as_json, as_text
    from deductive.semirings import VITERBI
    from deductive.workbench.generation import generate

    grammar, form = load_grammar(grammar_files(options, options.files), options), options.format
    settings = {name: vars(options)[name] for name in ("seed", "max_depth", "max_length")}
    output = Output("sentences", None)
    try:
        for drawn in generate(grammar, options.count, **settings):
            if form == "text":
                print(f"{as_text(drawn.value, VITERBI, options.bits)}\t{' '.join(drawn.tokens)}")
            elif form == "json":
                value = as_json(drawn.value, VITERBI, options.bits)
                print(json.dumps({"tokens": drawn.tokens, "value": value, "tree": str(drawn.tree)}, ensure_ascii=False))
            elif form == "pretty":
                print(as_text(drawn.value, VITERBI, options.bits))
                output.write(drawn.tree.__rich__() if output.is_terminal else drawn.tree.pretty())
                print()
            else:
                print(drawn.tree if form == "tree" else " ".join(drawn.tokens))
    except LimitError as error:
        report(str(error))
        return 1
    return 0

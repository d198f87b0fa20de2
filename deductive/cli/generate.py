"""The `generate` command, which samples sentences from a grammar."""

import argparse
import json

from deductive._util.limits import DEFAULT_MAX_DEPTH, DEFAULT_MAX_LENGTH
from deductive.cli.options import (
    add_bits_option,
    add_grammar_section,
    at_least_one,
    grammar_files,
    load_grammar,
    section,
    whole_number,
)
from deductive.cli.terminal import Output, report
from deductive.errors import LimitError

SUMMARY = "Write random sentences of a grammar, each after its log probability."


def add_options(command: argparse.ArgumentParser) -> None:
    add_grammar_section(command, takes_only_grammars=True)
    add = section(command, "sampling")
    add("-n", "--count", type=whole_number, default=1, metavar="N", help="how many sentences to write (default: 1)")
    add("--seed", type=int, metavar="N", help="seed the random choices, so that each run gives the same sentences")
    add(
        "--max-depth",
        type=at_least_one,
        default=DEFAULT_MAX_DEPTH,
        metavar="N",
        help="discard a tree that is deeper than N, and draw again (default: %(default)s)",
    )
    add(
        "--max-length",
        type=at_least_one,
        default=DEFAULT_MAX_LENGTH,
        metavar="N",
        help="discard a sentence of more than N words, and draw again (default: %(default)s)",
    )
    add("--jobs", type=at_least_one, metavar="N", help=argparse.SUPPRESS)
    add = section(command, "output")
    add(
        "--format",
        choices=("text", "words", "tree", "pretty", "json"),
        default="text",
        help="print the log probability and the sentence (default), the sentence alone, the tree alone, a drawing "
        "of the tree, or JSON",
    )
    add_bits_option(add)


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

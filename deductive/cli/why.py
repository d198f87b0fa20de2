"""The `why` command."""

import argparse
import json
from typing import Any

from deductive.cli.options import add_engine_options, add_input_options, add_search_options, read_inputs
from deductive.errors import LimitError

SUMMARY = "Say why a sentence has no parse, or why the parser does not find a tree."


def add_options(command: argparse.ArgumentParser) -> None:
    add_input_options(command)
    add_engine_options(command)
    add_search_options(command, semiring=False)
    command.add_argument("--trees", action="store_true", help="the input is bracketed trees that you expected")
    command.add_argument("--format", choices=("text", "json"), default="text", help="(default: %(default)s)")


def run(options: argparse.Namespace) -> int:
    from deductive.strategies import as_strategy

    strategy = options.strategy and as_strategy(options.strategy)
    grammar, sentences = read_inputs(options)

    from deductive.cli.terminal import report
    from deductive.display.reasons import as_record, diagnosis_text
    from deductive.parser import Parser

    settings = {"max_length": options.max_length, "max_items": options.max_items, "backend": options.backend}
    parser, status = Parser(grammar, rules=options.rules, strategy=strategy, **settings), 0
    for line, tree in sentences.trees() if options.trees else ((line, None) for line in sentences if line.text.strip()):
        try:
            found: Any = parser.explain_tree(tree) if tree else parser.diagnose(line.text)
        except LimitError as error:
            report(f"{line.file}:{line.number}: refused: {error}")
            status = 1
            continue
        if options.format == "json":
            print(
                json.dumps({"file": line.file, "line": line.number, **as_record(found)}, ensure_ascii=False), flush=True
            )
        else:
            text = str(found) if tree else diagnosis_text(found, "\n")
            heading = f"{line.file}:{line.number}: {' '.join(tree.leaves() if tree else found.tokens)}"
            print(heading, *text.split("\n"), sep="\n  ", flush=True)
    return status

"""The `why` command."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from deductive.cli.options import (
    add_engine_options,
    add_input_options,
    add_search_options,
    read_grammar,
    read_markup,
    read_sentences,
)
from deductive.cli.treebanks import add_leaves_option
from deductive.errors import LimitError, OptionError

if TYPE_CHECKING:
    from deductive.cli.sentences import Line
    from deductive.grammar import Grammar
    from deductive.treebank import Tree

SUMMARY = "Say why a sentence has no parse, or why the parser does not find a tree."


def add_options(command: argparse.ArgumentParser) -> None:
    add_input_options(command)
    add_engine_options(command)
    add_search_options(command, semiring=False)
    command.add_argument("--trees", action="store_true", help="the input is bracketed trees that you expected")
    add_leaves_option(command)
    command.add_argument("--format", choices=("text", "json"), default="text", help="(default: %(default)s)")


def _lines(files: Sequence[str], options: argparse.Namespace, grammar: Grammar) -> Iterator[tuple[Line, None]]:
    return ((line, None) for line in read_sentences(files, options, grammar) if line.text.strip())


def _trees(files: Sequence[str], options: argparse.Namespace) -> Iterator[tuple[Line, Tree]]:
    """Each tree, with the place where it begins."""
    from deductive.cli.sentences import Line
    from deductive.treebank.reading import read_treebank

    for entry in read_treebank(*files, encoding=options.encoding, leaves=options.leaves):
        if entry.tree:
            yield Line(entry.file, entry.line, ""), entry.tree


def run(options: argparse.Namespace) -> int:
    from deductive.strategies import as_strategy

    strategy = options.strategy and as_strategy(options.strategy)
    if options.trees and options.input == "text":
        raise OptionError("--trees reads bracketed trees, so it does not go with --input text")
    grammar, files = read_grammar(options)

    from deductive.cli.terminal import report
    from deductive.display.reasons import as_record, diagnosis_text
    from deductive.parser.parser import Parser

    settings = {"max_length": options.max_length, "max_items": options.max_items, "backend": options.backend}
    parser, status = Parser(grammar, rules=options.rules, strategy=strategy, **settings), 0
    markup = read_markup(options, grammar)
    for line, tree in _trees(files, options) if options.trees else _lines(files, options, grammar):
        try:
            found: Any = parser.explain_tree(tree) if tree else parser.diagnose(line.read(markup))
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

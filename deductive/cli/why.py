"""The `why` command, which explains a failed parse, or a tree that the parser does not return."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from deductive.cli.options import (
    add_backend_option,
    add_corpus_section,
    add_format_option,
    add_grammar_section,
    add_input_section,
    add_limits_section,
    add_search_section,
    read_grammar,
    read_markup,
    read_sentences,
    section,
)
from deductive.cli.treebanks import add_leaves_option
from deductive.errors import LimitError, OptionError

if TYPE_CHECKING:
    from deductive.cli.sentences import Line
    from deductive.grammar import Grammar
    from deductive.treebank import Tree

SUMMARY = "Say why a sentence has no parse, or why the parser does not find a tree."


def add_options(command: argparse.ArgumentParser) -> None:
    add = add_input_section(command)
    add("--trees", action="store_true", help="read the bracketed trees that you expected, instead of sentences")
    add_leaves_option(add)
    add_grammar_section(command)
    add_backend_option(add_search_section(command, semiring=False))
    add_format_option(section(command, "output"))
    add_corpus_section(command, scheduler=False)
    add_limits_section(command)


def _lines(files: Sequence[str], options: argparse.Namespace, grammar: Grammar) -> Iterator[tuple[Line, None]]:
    """Yield each line that is not blank, with None where `_trees` has a tree."""
    return ((line, None) for line in read_sentences(files, options, grammar) if line.text.strip())


def _trees(files: Sequence[str], options: argparse.Namespace) -> Iterator[tuple[Line, Tree]]:
    """Yield each expected tree, after an empty `Line` that says where it begins."""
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
    inputs = _trees(files, options) if options.trees else _lines(files, options, grammar)
    for line, tree in inputs:
        try:
            explanation: Any = parser.explain_tree(tree) if tree else parser.diagnose(line.read(markup))
        except LimitError as error:
            report(f"{line.file}:{line.number}: refused: {error}")
            status = 1
            continue
        if options.format == "json":
            record = {"file": line.file, "line": line.number, **as_record(explanation)}
            print(json.dumps(record, ensure_ascii=False), flush=True)
        else:
            text = str(explanation) if tree else diagnosis_text(explanation, "\n")
            heading = f"{line.file}:{line.number}: {' '.join(tree.leaves() if tree else explanation.tokens)}"
            print(heading, *text.split("\n"), sep="\n  ", flush=True)
    return status

"""The `convert` command."""

import argparse

from deductive.cli.options import add_encoding_option, add_grammar_files, grammar_files, load_grammar
from deductive.cli.terminal import report

SUMMARY = "Write a grammar in another notation, or with shorter rules."


def add_options(command: argparse.ArgumentParser) -> None:
    add_grammar_files(command)
    add_encoding_option(command)
    add = command.add_argument
    add("-o", "--output", default="-", metavar="FILE", help="NAME.rules gets a NAME.lex too (default: standard output)")
    add("--to", choices=("gr", "nltk", "bitpar"), help="(default: by the output's name, or gr)")
    add("--binarize", action="store_true", help="at most two children in a rule")
    add("--cnf", action="store_true", help="Chomsky normal form: two nonterminals or one word")


def run(options: argparse.Namespace) -> int:
    from deductive.grammar.formats.detection import notation_by_name
    from deductive.grammar.normal_forms import binarized, chomsky_normal_form

    paths = grammar_files(options, options.files)
    grammar = load_grammar(paths, options).flattened()
    if grammar.trained:
        report("text holds only a model's rules: it will show the model's own symbols, and know no unknown words")
    if options.cnf or options.binarize:
        grammar = chomsky_normal_form(grammar) if options.cnf else binarized(grammar)
    grammar.write(options.output, options.to or notation_by_name(options.output) or "gr", quotes_all=False)
    if not grammar.rules.is_normalized:
        report("these weights are not normalised, so read them with --raw-weights")
    return 0

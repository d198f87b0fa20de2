"""The `convert` command, which rewrites a grammar in another notation or in a normal form."""

import argparse

from deductive.cli.options import add_grammar_section, add_output_option, grammar_files, load_grammar, section
from deductive.cli.terminal import report

SUMMARY = "Write a grammar in another notation, binarized, or in Chomsky normal form."


def add_options(command: argparse.ArgumentParser) -> None:
    add_grammar_section(command, takes_only_grammars=True)
    add = section(command, "output")
    add_output_option(
        add, "write the grammar to FILE (default: standard output); for NAME.rules, the lexicon goes to NAME.lex"
    )
    add("--to", choices=("gr", "nltk", "bitpar"), help="the notation to write (default: by the output's name, or gr)")
    add("--binarize", action="store_true", help="split long rules, so that each has at most two children")
    add("--cnf", action="store_true", help="convert to Chomsky normal form: two nonterminals or one word in a rule")


def run(options: argparse.Namespace) -> int:
    from deductive.grammar.formats.file_names import notation_by_name
    from deductive.grammar.normal_forms import binarized, chomsky_normal_form

    paths = grammar_files(options, options.files)
    grammar = load_grammar(paths, options).flattened()
    if grammar.trained:
        report(
            "a text grammar keeps only the model's rules, so its trees will show the model's internal symbols, "
            "and it will not parse unknown words"
        )
    if options.cnf:
        grammar = chomsky_normal_form(grammar)
    elif options.binarize:
        grammar = binarized(grammar)
    grammar.write(options.output, options.to or notation_by_name(options.output) or "gr", quotes_all=False)
    if not grammar.rules.is_normalized:
        report("these weights are not normalised, so read them with --raw-weights")
    return 0
